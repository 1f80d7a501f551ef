// Package orders holds the work that every Go example does.
package orders

import (
	"encoding/json"
	"log"
	"time"
)

// Process handles one record's value.
func Process(value []byte) {
	var order struct {
		ID int64 `json:"id"`
	}
	if err := json.Unmarshal(value, &order); err != nil {
		log.Fatal(err)
	}
	time.Sleep(2 * time.Millisecond) // The work.
	log.Println("processed order", order.ID)
}
