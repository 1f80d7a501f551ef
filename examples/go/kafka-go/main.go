// kafka-go on its defaults. It can lose a record: ReadMessage commits before it returns.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"examples/orders"

	"github.com/segmentio/kafka-go"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: strings.Split(os.Getenv("KAFKA_BROKERS"), ","),
		GroupID: os.Getenv("KAFKA_GROUP"),
		Topic:   os.Getenv("KAFKA_TOPIC"),
	})
	defer reader.Close()
	for ctx.Err() == nil {
		message, err := reader.ReadMessage(ctx)
		if err != nil {
			log.Println(err)
			continue
		}
		orders.Process(message.Value)
	}
}
