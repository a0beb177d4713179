package pipeline

import (
	"context"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A committer publishes a partition's output and commits its offset, as the setting delivery asks.
type committer interface {
	delivery.Publisher
	// Commit makes the output so far visible, if it is not yet, and records the offset that follows its input.
	Commit(ctx context.Context, at kafkaio.Position) error
	// End is Commit for output whose input has no offset any more.
	End(ctx context.Context) error
}

// atLeastOnce shows output at once, so a crash before the commit repeats it.
type atLeastOnce struct {
	*kafkaio.Client
	generation *kafkaio.Generation
	partition  int
}

func (a atLeastOnce) Commit(ctx context.Context, at kafkaio.Position) error {
	return a.generation.Commit(ctx, a.partition, at)
}

func (atLeastOnce) End(context.Context) error { return nil }

// takeOver sets the partition's committer, and returns its committed position.
func (p *partition) takeOver(ctx context.Context) (committed kafkaio.Position, err error) {
	if !cluster.ExactlyOnce(p.cfg) {
		p.committer = atLeastOnce{p.client, p.generation, p.id}
		return p.generation.Offsets[p.id], nil
	}
	defer p.health.delivering(p.id)()
	p.committer, committed, err = p.generation.Transactions(ctx, p.id)
	return committed, err
}
