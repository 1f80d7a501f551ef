// kafka-go, committing each record after the work.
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
		message, err := reader.FetchMessage(ctx)
		if err != nil {
			log.Println(err)
			continue
		}
		orders.Process(message.Value)
		if err := reader.CommitMessages(context.Background(), message); err != nil {
			log.Println(err)
		}
	}
}
