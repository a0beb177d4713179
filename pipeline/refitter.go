package pipeline

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/monitor"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// A refitter carries out the actions of a protocol.Refitter.
type refitter struct {
	machine  *protocol.Refitter
	settings minibatch.Settings
	log      *zap.Logger
	metrics  *metrics
	budget   *learning.CPUBudget
	store    *cluster.Store
	archive  cluster.Archive
	inputs   inputs
	target   *targetReader
	keys     *workerKeys
	findings learning.Findings
	reporter *monitor.Reporter
}

func (r *refitter) run(ctx context.Context) error {
	defer r.metrics.becomeRefitter()()
	for ctx.Err() == nil {
		in := r.inputs.take()
		records, err := r.do(ctx, r.machine.Step(in.Input), in)
		if err == nil {
			err = r.store.WriteAndSync(ctx, records...)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// do returns what an action has to write to the state topic.
func (r *refitter) do(ctx context.Context, action protocol.Action, in input) ([]state.Record, error) {
	switch a := action.(type) {
	case protocol.RestartTarget:
		return nil, r.target.restart(in.View)
	case protocol.ReadTarget:
		status, err := r.target.poll(ctx, in.View, a)
		r.machine.TargetRead(r.inputs.clock.now(), status)
		return nil, err
	case protocol.WriteReference:
		return r.target.reference(a)
	case protocol.Refit:
		records, err := r.refit(ctx, in.View, a)
		r.machine.Refitted(r.inputs.clock.now(), records == nil)
		return append(records, a.Grants...), err
	case protocol.Write:
		return a.Records, nil
	case protocol.Wait:
		return nil, in.wait(ctx, a)
	default:
		panic(fmt.Sprintf("a refitter cannot carry out %T", a))
	}
}

// refit returns no records if the learner failed, which does not stop the worker.
func (r *refitter) refit(ctx context.Context, view *state.View, a protocol.Refit) (records []state.Record, err error) {
	if r.budget.Scarce() {
		release, err := r.budget.Take(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	driver, summaries := minibatch.Driver{Settings: r.settings}, map[int]*minibatch.Summary{}
	if err := learning.Load(&driver, view); err != nil {
		return nil, err
	}
	for id := range r.target.topics.Source.Partitions {
		if summaries[id], err = state.Payload[minibatch.Summary](view.Summary(id)); err != nil {
			return nil, fmt.Errorf("partition %d: %w", id, err)
		}
	}
	began := time.Now()
	report, err := driver.Refit(ctx, summaries)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if r.metrics.draft.notLearning(err); err != nil {
		r.metrics.solverFailures.Inc()
		r.log.Error("a refit failed; the model in service stays", zap.Error(err))
		return nil, nil
	}
	r.report(view, report, time.Since(began))
	if report.Published {
		r.log.Debug("published a model", zap.Any("notes", driver.Guide.Model().Notes()))
		if records, err = publishModel(ctx, r.target.cfg, r.archive, r.keys, view, driver.Guide.Model(), a.ModelSequence); err != nil {
			return nil, err
		}
	}
	var payload []byte
	// A finding lasts until the next refit, which a steady source would put off.
	a.Guide.Steady = a.Guide.Steady && !report.Ambiguous && driver.Guide.Steady(r.settings)
	a.Guide.Sections, payload, err = driver.Guide.MarshalParts()
	return append(records, state.GuideKey.Record(a.Guide, payload)), err
}

func (r *refitter) report(view *state.View, report minibatch.Report, took time.Duration) {
	features := view.Reference().Body.Features.Names()
	r.reporter.Refitted(view, report, features)
	r.metrics.refitted(report, features, took)
	r.findings.Log(r.log, report, features)
	if report.Refusal != "" {
		r.log.Info("the gate refused a refit", zap.String("reason", report.Refusal))
	}
	if report.Reviewed {
		learning.LogFigures(r.log, report)
	}
}

// publishModel stores a model and returns the record that puts it in service.
func publishModel(ctx context.Context, cfg *config.Config, archive cluster.Archive, keys *workerKeys, view *state.View, learned *minibatch.Model, sequence int64) ([]state.Record, error) {
	reference, err := state.Payload[minibatch.Reference](view.Reference())
	if err != nil {
		return nil, err
	}
	model := models.Declare(models.Learned(learned, view.Reference().Body.Features), cfg, reference)
	if keys != nil {
		target, err := keys.targets.await(ctx, view)
		if err != nil {
			return nil, err
		}
		if target != nil {
			maps.Copy(model.Notes, target.Notes())
		}
	}
	// The version is a hash of the file. Without this, a map that equals an earlier one would expire with it.
	model.Notes["sequence"] = strconv.FormatInt(sequence, 10)
	file, err := models.Encode(model)
	if err != nil {
		return nil, err
	}
	pointer, err := archive.Put(ctx, file.Version, file.Data)
	if err != nil {
		return nil, err
	}
	return []state.Record{state.CurrentKey.Record(state.Current{Pointer: pointer, Sequence: sequence, Time: time.Now()}, nil)}, nil
}
