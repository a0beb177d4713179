// Package fit learns a model from a source file and a target file.
package fit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/bykey"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// Options say what [Run] reads and writes. The other settings are those of
// a worker: the label, the features and the learner's.
type Options struct {
	// Source and Target are each a file, a folder, a pattern, or "-" for standard input.
	Source, Target string
	Out            string
	// Labels, if not empty, names more labels of the source, as Source does its rows.
	Labels string
	// Read says how to read the data files.
	Read codec.FileOptions
	// Joint solves the paper's problem on all rows, in place of mini-batches.
	Joint bool
	// LambdaGamma, LambdaMap, MaxIterations and Tolerance are not given if zero.
	LambdaGamma, LambdaMap, Tolerance float64
	MaxIterations                     int
	// Aligned couples the rows in time order, as two recordings of one run. Band,
	// if not zero, is how many rows either may get ahead, beyond what their lengths force.
	Aligned bool
	Band    int
	// Paired takes the rows with one id, or else those in the same place, for one sample.
	Paired bool
	// Plan is a file for a joint or an aligned fit's coupling, or empty.
	Plan string
	// HoldOut is the share of the source's rows that are kept for an evaluation.
	HoldOut float64
	// Progress follows the reading of the files.
	Progress dataset.Progress
}

// Run learns a map from the source file's rows to the target file's, and writes
// it as a model file. Rows with a missing feature are counted and left out.
func Run(ctx context.Context, cfg config.Config, o Options, log *zap.Logger) (*models.File, error) {
	if err := cmp.Or(o.checkPaired(cfg), o.checkAligned()); err != nil {
		return nil, err
	}
	if !(o.HoldOut >= 0 && o.HoldOut < 1) || o.HoldOut > 0 && (o.Aligned || cfg.Bag != "") {
		return nil, fmt.Errorf("%w: --hold-out takes a share below 1, such as 0.25, and cannot go with --aligned or --bag", config.ErrInvalid)
	}
	if cfg.By != "" && (o.Aligned || !cfg.Learn.Bias) {
		return nil, fmt.Errorf("%w: --by cannot go with --aligned, which is for one device's run, or with --no-bias, since each key has offsets", config.ErrInvalid)
	}
	if o.Labels != "" && (o.Aligned || o.Paired || cfg.Bag != "") {
		return nil, fmt.Errorf("%w: --labels cannot go with --aligned or --paired, which need none, or with --bag, whose labels are no single row's", config.ErrInvalid)
	}
	if !o.Joint && !o.Aligned && (o.Plan != "" || o.Tolerance != 0) {
		return nil, fmt.Errorf("%w: --plan and --tolerance need --method joint", config.ErrInvalid)
	}
	if o.Out == dataset.Stdio || o.Plan != "" && output.Absolute(o.Plan) == output.Absolute(o.Out) {
		return nil, fmt.Errorf("%w: the model needs a file of its own", config.ErrInvalid)
	}
	o.Read.Missing = models.Markers(o.Read.Missing, cfg.Features.MissingValues)
	cfg.Features.MissingValues = o.Read.Missing
	names := []string{o.Source, o.Target}
	if o.Labels != "" {
		names = append(names, o.Labels)
	}
	tables, err := dataset.OpenAll(ctx, o.Read, log, names...)
	if err != nil {
		return nil, err
	}
	defer tables.Close()
	if err := dataset.CheckOutputs(tables.Paths(), o.Out, o.Plan); err != nil {
		return nil, err
	}
	from, to := tables[0], tables[1]
	features, err := dataset.Features(from, to, cfg.Selection())
	if err != nil {
		return nil, err
	}
	log.Info("chose the features", zap.Stringer("features", features))
	var labelled minibatch.Rows
	if o.Labels != "" {
		if labelled, err = dataset.JoinLabels(ctx, from, tables[2], features, cfg, log); err != nil {
			return nil, err
		}
	}
	tables[:2].Watch(o.Progress)
	draw := dataset.Draw{Features: features, Label: cfg.Outcome(), By: cfg.By, Limit: dataset.Limit(features), Seed: uint64(cfg.Learn.Seed)}
	if o.Aligned {
		draw.Limit = min(mostAlignedRows, dataset.MostValues/features.Dims())
	}
	sourceDraw := draw
	sourceDraw.NeedsKeys = cfg.By != ""
	source, err := loadSide(sourceDraw, from, log)
	if err != nil {
		return nil, err
	}
	target, err := loadSide(draw, to, log)
	if err != nil {
		return nil, err
	}
	tables.Watch(nil)
	if cfg.Outcome() != "" && source.Labels == nil && target.Labels == nil && o.Labels == "" {
		return nil, fmt.Errorf("%w: neither file has a label in a column named %q", config.ErrInvalid, cfg.Outcome())
	}
	even := source
	if o.Joint || o.Aligned { // mini-batch learning has its own guards
		if source, err = withoutFarOff(source, target, from.Name, features.Names(), log); err != nil {
			return nil, err
		}
		if target, err = withoutFarOff(target, source, to.Name, features.Names(), log); err != nil {
			return nil, err
		}
	}
	source, fittedRows, err := holdout.Withhold(source, o.HoldOut)
	if err != nil {
		return nil, err
	}

	source = sampleWithLabelled(source, labelled)
	if !o.Aligned {
		if err := matchFileBags(ctx, cfg, from, source, target, log); err != nil {
			return nil, err
		}
	}
	var model *codec.Model
	switch {
	case o.Paired:
		model, err = fitPaired(ctx, cfg, [2]*dataset.Table{from, to}, features, [2]dataset.Sample{source, target}, log)
	case o.Aligned:
		model, err = fitAligned(ctx, cfg.Learn, o, features, source, target, log)
	case o.Joint:
		model, err = fitAllRows(ctx, cfg.Learn, o, features, source, target, log)
	default:
		model, err = fitMinibatches(ctx, cfg.Learn, o, features, source, target, log)
	}
	if err != nil {
		return nil, err
	}
	model.Notes[holdout.NoteKey] = fittedRows
	reference := describeTarget(model, cfg, target.Rows)
	if model.By = cfg.By; cfg.By != "" {
		rows, err := rowsByKey(sourceDraw, from, even, o.HoldOut)
		if err != nil {
			return nil, err
		}
		bykey.New(cfg, reference, log).Fit(model, withLabelled(rows, labelled))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := models.Encode(model)
	if err != nil {
		return nil, err
	}
	return file, renameio.WriteFile(o.Out, file.Data, 0o666)
}

// rowsByKey returns the source's rows that the keys are fitted on, without the share that is held out.
func rowsByKey(draw dataset.Draw, source *dataset.Table, even dataset.Sample, holdOut float64) (minibatch.Rows, error) {
	rows, err := draw.ByKey(source, even)
	if err != nil || holdOut == 0 {
		return rows, err
	}
	fitted, _ := holdout.Split(rows.X, holdOut)
	if len(fitted) == 0 {
		return rows, fmt.Errorf("holding out %g of the source's rows leaves none to fit the keys on", holdOut)
	}
	return holdout.Pick(rows, fitted), nil
}

// describeTarget lets the model be limited and annotated where the target is not at hand. It returns the target's reference.
func describeTarget(model *codec.Model, cfg config.Config, target minibatch.Rows) *minibatch.Reference {
	cfg.Learn.TargetHalfLife = 1 << 30 // no row of a file is older than another
	reference := minibatch.NewReference(cfg.Learn, model.Features.Dims())
	reference.Add(target)
	models.Declare(model, &cfg, reference).Target = models.Sample(reference, cfg.Learn)
	return reference
}

func loadSide(draw dataset.Draw, table *dataset.Table, log *zap.Logger) (dataset.Sample, error) {
	sample, err := draw.Even(table)
	if err == nil && sample.Incomplete > 0 {
		log.Warn("left out rows that lack a feature", zap.String("file", table.Name), zap.Int64("rows", sample.Incomplete), zap.String("first", sample.Cause))
	}
	return sample, err
}

func fitMinibatches(ctx context.Context, s minibatch.Settings, o Options, features codec.Features, source, target dataset.Sample, log *zap.Logger) (*codec.Model, error) {
	s.LambdaGamma, s.Steps = cmp.Or(o.LambdaGamma, s.LambdaGamma), cmp.Or(o.MaxIterations, s.Steps)
	// The pull is the ridge's weight per row, which the paper's scaling makes λT/d.
	s.Pull = cmp.Or(o.LambdaMap/float64(features.Dims()), s.Pull)
	learned, report, err := minibatch.Fit(ctx, s, source.Rows, target.Rows)
	if err != nil {
		return nil, err
	}
	new(learning.Findings).Log(log, report, features.Names())
	learning.LogFigures(log, report)
	return models.Learned(learned, features), nil
}

func fitAllRows(ctx context.Context, s minibatch.Settings, o Options, features codec.Features, source, target dataset.Sample, log *zap.Logger) (*codec.Model, error) {
	if int64(len(source.Numbers)) < source.Complete || int64(len(target.Numbers)) < target.Complete {
		gigabytes := 8 * float64(source.Complete+int64(features.Dims())) * float64(target.Complete+source.Complete) / 1e9
		return nil, fmt.Errorf("a joint fit of %d by %d rows needs at least %.1f GB of memory (use --method minibatch): %w", source.Complete, target.Complete, gigabytes, ot.ErrTooLarge)
	}
	fit, err := fitJoint(ctx, source.Rows, target.Rows, jointOptions{
		Kernel: s.Map == "kernel", NoBias: !s.Bias, Sigma: s.Sigma, Seed: uint64(s.Seed),
		LambdaGamma: o.LambdaGamma, LambdaMap: o.LambdaMap, Tolerance: o.Tolerance, MaxIterations: o.MaxIterations,
	})
	if err != nil {
		return nil, err
	}
	if !fit.Converged {
		log.Warn("the solver reached its limit of iterations before it converged (raise --max-iter)")
	}
	if o.Plan != "" {
		if err := writePlan(o.Plan, fit.Coupling, source.Numbers, target.Numbers); err != nil {
			return nil, err
		}
	}
	notes := map[string]string{"fitted_by": "joint", "solver": strings.Join(fit.Notes, "; ")}
	return &codec.Model{Features: features, Map: fit.Map, Fill: columnMeans(source.X), Notes: notes}, nil
}

// writePlan writes a coupling's entries, with the rows' numbers in their files.
func writePlan(path string, coupling *ot.Coupling, sourceNumbers, targetNumbers []int64) error {
	var sources, targets []int64
	var masses []float64
	for e := range coupling.NonZeros() {
		sources, targets, masses = append(sources, sourceNumbers[e.Source]), append(targets, targetNumbers[e.Target]), append(masses, e.Mass)
	}
	return output.WriteColumns(path, codec.Values{Name: "source", Data: sources}, codec.Values{Name: "target", Data: targets}, codec.Values{Name: "mass", Data: masses})
}
