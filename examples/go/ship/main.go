// Sends each order to an HTTP API. It tries three times, or for ever with `forever`.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	kafka  = "kafka.test:9092"
	api    = "http://shipping.test:8080/shipments"
	health = "127.0.0.1:8081"
)

func ship(order []byte) error {
	answer, err := http.Post(api, "application/json", bytes.NewReader(order))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", answer.StatusCode)
	}
	return nil
}

func main() {
	forever := len(os.Args) > 1 && os.Args[1] == "forever"
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { log.Fatal(http.ListenAndServe(health, nil)) }()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(kafka), kgo.ConsumerGroup("shipping"), kgo.ConsumeTopics("orders"), kgo.AutoCommitMarks(),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for ctx.Err() == nil {
		for _, record := range client.PollRecords(ctx, 100).Records() {
			for try := 0; try < 3 || forever; try++ {
				if err = ship(record.Value); err == nil {
					break
				}
				log.Println("failed to ship an order:", err)
				time.Sleep(time.Second)
			}
			client.MarkCommitRecords(record)
		}
	}
}
