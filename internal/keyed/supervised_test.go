package keyed

import (
	"testing"

	"github.com/otstream/otstream/minibatch"
)

func TestKeysGainFromTheLabelsOfOthersAtOnceUnlessTheyDiffer(t *testing.T) {
	t.Parallel()
	w := bareWorld(1, 16, false)
	target, identity := w.usual(1500), w.shared
	w.aim(target, true)
	// These sensors take each class for the next, which only labels can show.
	confused := func(n int) minibatch.Rows {
		rows := w.rows(n, func(i int) int { return (i + 1) % classes })
		rows.Labels = w.rows(n, func(i int) int { return i % classes }).Labels
		return rows
	}
	model, _, err := minibatch.Fit(t.Context(), minibatch.Defaults(), confused(200), target)
	if err != nil {
		t.Fatal(err)
	}
	accuracy := func(key string, rows minibatch.Rows) float64 { return w.accuracy(w.send(key, rows.X), rows.Labels) }
	far := w.device(0.2, 2, 0)
	read := func(rows minibatch.Rows) minibatch.Rows {
		return minibatch.Rows{X: far.read(rows.X), Labels: rows.Labels}
	}
	sound := w.usual(200)
	w.send("busy", confused(100).X)
	w.send("settled", confused(1500).X)
	w.send("far off", read(w.usual(200)).X)
	w.send("labelled", sound.X, sound.Labels...)
	if w.table.Get("settled").watch == nil {
		t.Fatal("the key has not settled")
	}

	w.shared = Shared(model.Map(), model.Notes())
	w.send("settled", confused(judgedRows).X)
	for key, rows := range map[string]minibatch.Rows{"busy": confused(20), "settled": confused(20), "far off": read(w.usual(100)), "labelled": w.usual(100)} {
		if got := accuracy(key, rows); got < 0.9 {
			t.Errorf("key %q has an accuracy of %.2f", key, got)
		}
	}
	if k, err := DecodeKey("busy", w.table.Get("busy").Encode(), w.d); err != nil || !k.metSupervised || !k.replaced || k.own != nil {
		t.Errorf("the stored key does not follow the shared map: %v", err)
	}

	// When labels cease to decide the shared map, a key has its own again, whatever the others do to that one.
	w.send("settled", confused(1500).X)
	w.shared = identity
	if w.send("settled", confused(1).X); w.table.Get("settled").Map() == nil {
		t.Error("the key still follows the shared map")
	}
}
