// Package bykey learns the keys' maps in one process, for `fit` and `map --learn`.
package bykey

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/minibatch"
)

// A Learner holds the keys of one run. It is not safe for concurrent use.
type Learner struct {
	limits   config.KeySettings
	log      *zap.Logger
	features int
	target   *keyed.Target
	budget   *keyed.Budget
	table    *keyed.Table
	// batches counts the calls of Advance, and stands for a message's offset.
	batches int64
	warned  bool
}

// New rehearses on the target, and returns a learner that has no keys.
func New(cfg config.Config, target *minibatch.Reference, log *zap.Logger) *Learner {
	l := &Learner{
		limits: cfg.Keys, log: log, features: target.Features(),
		target: keyed.NewTarget(target, keyed.Settings{Learn: cfg.Learn, Barycentric: cfg.Keys.Barycentric}),
	}
	l.clear()
	return l
}

func (l *Learner) clear() {
	l.budget = keyed.NewBudget(l.limits.Max, l.limits.MaxBytes)
	l.table = keyed.NewTable(l.features, l.budget)
}

// LogNotes logs what the rehearsal found.
func (l *Learner) LogNotes() {
	notes := l.target.Notes()
	var fields []zap.Field
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		fields = append(fields, zap.String(name, notes[name]))
	}
	l.log.Info("chose the keys' recipes", fields...)
}

// Fit gives a model a map for each key of the rows, and the rehearsal's notes.
func (l *Learner) Fit(model *codec.Model, rows minibatch.Rows) {
	table, counts := keyed.Fit(l.target, keyed.Shared(model.Map, model.Notes), rows, l.budget)
	l.warnOfRefusals(counts, rows.Keys)
	model.Keys = models.KeyMaps(table.All())
	maps.Copy(model.Notes, l.target.Notes())
}

// Advance maps the stream's next rows by their keys, and learns from them. shared is the model in service.
func (l *Learner) Advance(shared *codec.Model, rows codec.KeyedRows) {
	batch := keyed.Batch{X: rows.Raw, Keys: rows.Keys, Labels: rows.Labels, Imputed: rows.Imputed, Offset: l.batches}
	l.batches++
	l.warnOfRefusals(l.table.Advance(l.target, keyed.Shared(shared.Map, shared.Notes), batch, rows.Mapped), rows.Keys)
}

// Label takes in labelled rows that are no part of the stream.
func (l *Learner) Label(rows minibatch.Rows) {
	for i, key := range rows.Keys {
		l.table.Label(l.target, key, strconv.Itoa(i), rows.X.RawRowView(i), rows.Labels[i])
	}
}

// warnOfRefusals warns once in a run.
func (l *Learner) warnOfRefusals(counts keyed.Counts, keys []string) {
	if counts.Refused == 0 || l.warned {
		return
	}
	l.warned = true
	cause := fmt.Sprintf("the keys have reached keys.max_bytes, %d", l.limits.MaxBytes)
	if held, _ := l.budget.Used(); held >= int64(l.limits.Max) {
		cause = fmt.Sprintf("the keys have reached keys.max, %d", l.limits.Max)
	} else if i := slices.IndexFunc(keys, func(key string) bool { return len(key) > keyed.MaxKeyBytes }); i >= 0 {
		cause = fmt.Sprintf("the key that starts %.40q is over the limit of %d bytes", keys[i], keyed.MaxKeyBytes)
	}
	l.log.Warn("some keys get the shared map, and none of their own", zap.String("cause", cause))
}

// State is all that a learner has taken from the rows so far. It can be stored with gob.
type State struct {
	Keys       map[string][]byte
	Population []byte
	Batches    int64
}

// State returns a copy of what Advance has learned.
func (l *Learner) State() State {
	s := State{Keys: make(map[string][]byte, l.table.Len()), Population: l.table.Population(), Batches: l.batches}
	for k := range l.table.All() {
		s.Keys[k.Name()] = k.Encode()
	}
	return s
}

// Restore takes the learner to a state.
func (l *Learner) Restore(s State) error {
	l.clear()
	for name, data := range s.Keys {
		k, err := keyed.DecodeKey(name, data, l.features)
		if err != nil {
			return fmt.Errorf("restore key %.80q: %w", name, err)
		}
		l.table.Put(k)
	}
	l.batches = s.Batches
	return l.table.SetPopulation(s.Population)
}
