package cluster

import (
	"context"
	"encoding/json"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// leastUnlistedBytes is about one fetch, less than which a catalogue would save a reader nothing.
	leastUnlistedBytes = 2 << 20
	// unlistedPerCatalogue is the bytes of models for each byte of catalogue, which thus adds a tenth to the topic's writes.
	unlistedPerCatalogue = 10
	// mostCatalogueAge lists a change well before compaction removes its tombstone, by default
	// after a day, which would send readers back to the topic's start.
	mostCatalogueAge = time.Hour
)

// A Cataloguer stores the catalogues that [Archive.List] starts from.
type Cataloguer struct {
	Archive Archive
	Store   *Store
	latest  catalogue
}

// Update reads the models that are new since the last call, and stores a catalogue if one is due.
func (k *Cataloguer) Update(ctx context.Context, now time.Time) (err error) {
	a, c := k.Archive, &k.latest
	if c.Models == nil {
		if *c, err = a.storedCatalogue(ctx, k.Store.View()); err != nil {
			return err
		}
	}
	if err := a.update(ctx, c); err != nil || !c.due(now) {
		return err
	}
	value, err := json.Marshal(c)
	if err != nil {
		return err
	}
	offset, err := a.append(ctx, kafkaio.Record{Time: now, Key: []byte(catalogueKey), Value: value})
	if err != nil {
		return err
	}
	c.stored, c.storedBytes, c.unlistedBytes = now, len(value), 0
	sequence := state.Get(k.Store.View(), state.CatalogueKey).Body.Sequence + 1
	return k.Store.Write(ctx, state.CatalogueKey.Record(state.Catalogue{Offset: offset, Sequence: sequence}, nil))
}

func (c *catalogue) due(now time.Time) bool {
	aged := c.storedBytes > 0 && now.Sub(c.stored) >= mostCatalogueAge
	return c.unlistedBytes >= max(leastUnlistedBytes, unlistedPerCatalogue*c.storedBytes) || aged && c.unlistedBytes > 0
}
