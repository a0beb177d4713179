// Command copier is a worker that maps nothing. It fetches, publishes and commits
// as otstream does and through the same client, so its rate is the most that
// otstream's could be.
//
// Usage: copier BROKERS GROUP SOURCE OUTPUT
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const ballastBytes = 48 << 20 // as in otstream run

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: copier BROKERS GROUP SOURCE OUTPUT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	err := run(ctx, os.Args[1], kafkaio.GroupOptions{Group: os.Args[2], Topic: os.Args[3]}, os.Args[4])
	if ctx.Err() == nil {
		log.Fatalf("stopped before it was told to: %v", err)
	}
}

// run copies for one generation of the group.
func run(ctx context.Context, brokers string, source kafkaio.GroupOptions, output string) error {
	client, err := kafkaio.Dial(ctx, kafkaio.Options{Brokers: strings.Split(brokers, ",")})
	if err != nil {
		return err
	}
	defer client.Close()
	group, err := client.Join(source)
	if err != nil {
		return err
	}
	defer group.Close()
	generation, err := group.Next(ctx)
	if err != nil {
		return err
	}
	copiers, ctx := errgroup.WithContext(ctx)
	for partition, offset := range generation.Offsets {
		copiers.Go(func() error {
			cursor := client.Cursor(source.Topic, partition, offset.Next)
			for {
				cursor.Recycle()
				fetched, err := cursor.Fetch(ctx, 500*time.Millisecond)
				if err != nil {
					return err
				}
				if len(fetched.Records) == 0 {
					continue
				}
				if err := client.Publish(ctx, output, partition, fetched.Records); err != nil {
					return err
				}
				if err := generation.Commit(ctx, partition, kafkaio.Position{Next: fetched.Next, Epoch: kafkaio.NoEpoch}); err != nil {
					return err
				}
			}
		})
	}
	return copiers.Wait()
}
