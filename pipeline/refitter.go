package pipeline

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

const (
	// refitterTick is how often the refitter looks at its timers.
	refitterTick = 100 * time.Millisecond
	// refitBurst is how many refits may come faster than refit_rate.
	refitBurst = 1000
	// leastToReplace is the fewest rows on which a warm-up, which skips the gate, replaces a model.
	leastToReplace = 64
)

// The refitter turns the fleet's summaries into models, and grants backlogs
// their next rows. All that it decides from is in Kafka, so a successor carries
// on where it stopped; its own fields are only timers.
type refitter struct {
	*worker
	topics   topics
	target   *targetReader
	limiter  *rate.Limiter
	findings findings

	refitted, granted time.Time
	// warmingSince is when both sides first had data and no guide existed.
	warmingSince time.Time
	// failedAt is the count of admitted rows at which a refit last failed.
	failedAt int64
}

func newRefitter(w *worker, topics topics) *refitter {
	return &refitter{
		worker: w, topics: topics, target: &targetReader{worker: w, topics: topics},
		limiter:  rate.NewLimiter(rate.Limit(w.cfg.RefitRate), refitBurst),
		refitted: time.Now(), granted: time.Now(),
	}
}

func (r *refitter) run(ctx context.Context) error {
	defer r.metrics.lead()()
	for {
		view := r.board.View()
		records, err := r.step(ctx, view)
		if err == nil && len(records) > 0 {
			if err = r.board.Write(ctx, records...); err == nil {
				_, err = r.board.Sync(ctx)
			}
		}
		if err == nil {
			err = awaitChange(ctx, view, refitterTick)
		}
		if err != nil {
			return err
		}
	}
}

// step returns what to write to the state topic, given a view of it.
func (r *refitter) step(ctx context.Context, view *state.View) ([]kafkaio.Record, error) {
	if records, err := r.target.step(ctx, view, r.warmupOver(view)); err != nil || len(records) > 0 {
		return records, err
	}
	if current := state.Get(view, state.CurrentKey); view.Guide().Found() && (!current.Found() || r.serving.lacks(current.Body.Pointer)) {
		guide, err := state.Payload[minibatch.Guide](view.Guide())
		if err != nil {
			return nil, err
		}
		return r.publish(ctx, view, guide.Model())
	}

	round := readRound(view, r.topics.source.Partitions)
	cold := view.InService().Version == "" && r.cfg.Warmup == "wait"
	if (len(round.busy) > 0 || cold && round.unheard > 0) && time.Since(r.granted) < r.cfg.StalenessTimeout/6 {
		return nil, nil
	}
	var records []kafkaio.Record
	rows := r.cfg.MaxStaleness
	switch {
	case !view.Reference().Found():
		if cold || r.target.imminent(view) {
			return nil, nil // rows granted now could not be learned
		}
	case r.due(view, round):
		var err error
		if records, err = r.refit(ctx, view, round.admitted); err != nil {
			return nil, err
		}
	case !view.Guide().Found():
		rows = r.cfg.WarmupRows - int(round.admitted)
	}
	if len(round.waiting) > 0 {
		grants := state.Grants{Round: state.Get(view, state.GrantsKey).Body.Round + 1, Partitions: round.grant(rows)}
		records, r.granted = append(records, state.GrantsKey.Record(grants, nil)), time.Now()
	}
	return records, nil
}

// warmupOver reports whether warm-up should make do with the rows that it has.
func (r *refitter) warmupOver(view *state.View) bool {
	_, sourceRows := sourceColumns(view, r.topics.source.Partitions)
	switch {
	case view.Guide().Found(),
		!view.Reference().Found() && (sourceRows == 0 || !r.target.hasRows()),
		// After a reset, the stream may pause for long before its first row.
		view.Reference().Found() && view.InService().Version != "" && readRound(view, r.topics.source.Partitions).admitted == 0:
		r.warmingSince = time.Time{}
		return false
	case r.warmingSince.IsZero():
		r.warmingSince = time.Now()
	}
	return time.Since(r.warmingSince) >= r.cfg.WarmupTimeout
}

func (r *refitter) due(view *state.View, round round) bool {
	if round.admitted == r.failedAt {
		return false
	}
	guide := view.Guide()
	if !guide.Found() {
		least := 1 // rows to make do with
		if current := state.Get(view, state.CurrentKey); current.Body.FromFile && view.Reset().Epoch == 0 {
			least = r.cfg.WarmupRows // a model from a file is better than one fitted in haste
		} else if current.Found() {
			least = leastToReplace
		}
		return round.admitted >= int64(r.cfg.WarmupRows) ||
			round.admitted >= int64(least) && len(round.waiting) == 0 && r.warmupOver(view)
	}
	switch fresh := round.admitted - guide.Body.Admitted; {
	case fresh == 0:
		return false
	case len(round.waiting) > 0 || time.Since(r.refitted) >= r.cfg.RefitInterval:
		return true
	default:
		return fresh >= int64(r.cfg.RefitRows) && r.limiter.Allow()
	}
}

func (r *refitter) refit(ctx context.Context, view *state.View, admitted int64) ([]kafkaio.Record, error) {
	if r.turns.scarce() {
		end, err := r.turns.take(ctx)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	reference, err := state.Payload[minibatch.Reference](view.Reference())
	if err != nil {
		return nil, err
	}
	previous, err := state.Payload[minibatch.Guide](view.Guide())
	if err != nil {
		return nil, err
	}
	summaries := map[int]*minibatch.Summary{}
	for id := range r.topics.source.Partitions {
		if stored := view.Summary(id); stored.Found() {
			if summaries[id], err = state.Payload[minibatch.Summary](stored); err != nil {
				return nil, fmt.Errorf("partition %d: %w", id, err)
			}
		}
	}
	began := time.Now()
	guide, report, err := minibatch.Refit(ctx, r.cfg.Learn, reference, summaries, previous)
	r.refitted = time.Now()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		r.failedAt = admitted
		r.metrics.solverFailures.Inc()
		r.log.Error("a refit failed; the model in service stays", zap.Error(err))
		return nil, nil
	}
	names := view.Reference().Body.Features.Names()
	r.metrics.refitted(report, names, time.Since(began))
	r.findings.log(r.log, report, names)

	var records []kafkaio.Record
	if report.Published {
		if records, err = r.publish(ctx, view, guide.Model()); err != nil {
			return nil, err
		}
	}
	payload, err := guide.MarshalBinary()
	header := state.Guide{Epoch: view.Reset().Epoch, Sequence: view.Guide().Body.Sequence + 1, Admitted: admitted, Map: r.cfg.Learn.Map}
	return append(records, state.GuideKey.Record(header, payload)), err
}

// publish stores a model and returns the record that puts it in service.
func (r *refitter) publish(ctx context.Context, view *state.View, learned *minibatch.Model) ([]kafkaio.Record, error) {
	sequence := state.Get(view, state.CurrentKey).Body.Sequence + 1
	model := learnedModel(learned, view.Reference().Body.Features)
	// An equal map that returns to service thus gets a version, and a retention, of its own.
	model.Notes["sequence"] = strconv.FormatInt(sequence, 10)
	file, err := encodeModel(model)
	if err != nil {
		return nil, err
	}
	pointer, err := r.archive.Put(ctx, file.version, file.data)
	if err != nil {
		return nil, err
	}
	r.log.Debug("published a model", zap.String("version", file.version), zap.Any("notes", model.Notes))
	return []kafkaio.Record{state.CurrentKey.Record(state.Current{Pointer: pointer, Sequence: sequence, Time: time.Now()}, nil)}, nil
}
