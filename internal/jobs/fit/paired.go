package fit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/numeric/paired"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

const (
	// Unpaired rows suggest a map if each side has leastUnpairedRows, and twice as many as there are
	// features. With fewer, the noise of their covariances is as large as most instruments' differences.
	leastUnpairedRows = 32
	// mostUnpairedFeatures bounds the time of those maps, which grows with the cube of the features.
	mostUnpairedFeatures = 1024
	// uselessError is the share of the error of ignoring the source, above which pairs are in doubt.
	uselessError = 0.9
	// mostNamed bounds a list of pairs or columns in a message.
	mostNamed = 10
)

func (o Options) checkPaired(cfg config.Config) error {
	var refusal string
	switch {
	case !o.Paired:
		return nil
	case o.Aligned || o.Joint || cfg.Bag != "":
		refusal = "--aligned, --method joint or --bag, which search for the pairs that it is given"
	case o.LambdaGamma != 0 || o.LambdaMap != 0 || o.Tolerance != 0 || o.MaxIterations != 0 || o.Plan != "":
		refusal = "--lambda-gamma, --lambda-map, --max-iter, --tolerance or --plan: it solves no transport problem, and chooses its own strength"
	case cfg.By != "":
		refusal = "--by: fit a model for each instrument, from its own rows"
	case o.HoldOut != 0:
		refusal = "--hold-out: it holds out each pair in turn, and reports the error"
	case cfg.Learn.Map == "kernel" || !cfg.Learn.Bias:
		refusal = "--map kernel or --no-bias: its map is linear, with an offset"
	default:
		return nil
	}
	return fmt.Errorf("%w: --paired cannot go with %s", config.ErrInvalid, refusal)
}

// fitPaired fits the map to the samples that both tables hold, with help from the other rows of their draws.
func fitPaired(ctx context.Context, cfg config.Config, tables [2]*dataset.Table, features codec.Features, draws [2]dataset.Sample, log *zap.Logger) (*codec.Model, error) {
	p, err := readPairs(ctx, tables, features, cfg.ID, paired.LeastPairs)
	if err != nil {
		return nil, err
	}
	if err := warnOfColumns(tables, features, p, log); err != nil {
		return nil, err
	}
	p.warnOfSpikes(tables, features.Names(), log)
	drawn := len(p.names)
	if cfg.ID == "" {
		p.mergeReplicates(log)
	}
	var rest [2]dataset.Sample
	for side, t := range tables {
		if rest[side] = p.unpaired(side, draws[side]); len(rest[side].Numbers) >= leastUnpairedRows {
			if rest[side], err = withoutFarOff(rest[side], draws[1-side], t.Name, features.Names(), log); err != nil {
				return nil, err
			}
		}
	}
	var unpaired paired.Unpaired
	if len(rest[1].Numbers) >= leastUnpairedRows {
		unpaired.Target = rest[1].X
	}
	if d := features.Dims(); d <= mostUnpairedFeatures && min(len(rest[0].Numbers), len(rest[1].Numbers)) >= max(leastUnpairedRows, 2*d) {
		if unpaired.Priors, err = unpairedPriors(ctx, cfg.Learn, rest[0].Rows, rest[1].Rows); err != nil {
			return nil, err
		}
	}
	fit, err := paired.Fit(ctx, p.rows[0], p.rows[1], unpaired)
	if err != nil {
		return nil, err
	}
	notes := map[string]string{
		"fitted_by": "pairs", "prior": fit.Prior, "pull": fmt.Sprintf("%.3g", fit.Pull),
		"pairs": fmt.Sprintf("%d, beside %d unpaired source rows and %d unpaired target rows", len(p.names)-len(fit.Outliers), len(rest[0].Numbers), len(rest[1].Numbers)),
		"error": fmt.Sprintf("%.3g by leave-one-out, against %.3g with no correction and %.3g with an offset alone (root mean square, in the target's standard deviations)",
			fit.Error, fit.RawError, fit.OffsetError),
	}
	if drawn < p.found {
		notes["pairs"] += fmt.Sprintf(", drawn evenly from %d pairs and the other rows", p.found)
	}
	if fit.Outliers != nil {
		notes["left_out"] = reportOutliers(fit.Outliers, p.names, log)
	}
	if fit.Error > uselessError*fit.MeanError {
		log.Warn("the pairs are in doubt: a source row says little about its partner (are the files in the same order? pair them with --id)")
	} else if fit.Error > fit.RawError {
		log.Warn("the instruments agree better with no correction than with this map")
	}
	return &codec.Model{Features: features, Map: fit.Map, Fill: columnMeans(draws[0].X), Notes: notes}, nil
}

// unpairedPriors returns maps that are right if both sides sample one population. Only the pairs can tell whether they do.
func unpairedPriors(ctx context.Context, s minibatch.Settings, source, target minibatch.Rows) ([]paired.Prior, error) {
	gaussian, err := ot.FitGaussianMap(source.X, target.X, 1/float64(source.X.RawMatrix().Rows))
	if err != nil {
		return nil, fmt.Errorf("the unpaired rows: %w", err)
	}
	priors := []paired.Prior{{Name: "the unpaired rows' Gaussian map", Map: gaussian}}
	learned, _, err := minibatch.Fit(ctx, s, source, target)
	if err != nil {
		return nil, fmt.Errorf("the unpaired rows: %w", err)
	}
	if linear, ok := learned.Map().(*ot.LinearMap); ok {
		priors = append(priors, paired.Prior{Name: "the unpaired rows' learned map", Map: linear})
	}
	return priors, nil
}

// reportOutliers warns of the worst, and returns a note that names them.
func reportOutliers(outliers []paired.Outlier, names []string, log *zap.Logger) string {
	var left []string
	for i, o := range outliers {
		if left = append(left, names[o.Pair]); i < mostNamed {
			log.Warn("left out a pair whose rows seem to be of different samples", zap.String("pair", names[o.Pair]),
				zap.String("error", fmt.Sprintf("%.3g times the median", o.Ratio)), zap.String("source_is_more_like", names[o.Nearest]))
		}
	}
	return listed(left)
}

// warnOfColumns names the readings that only one instrument has, and the features that seem to be no readings.
func warnOfColumns(tables [2]*dataset.Table, features codec.Features, p pairs, log *zap.Logger) error {
	var equal []string
	for f, name := range features.Names() {
		if column := mat.Col(nil, f, p.rows[0]); slices.Equal(column, mat.Col(nil, f, p.rows[1])) && slices.Min(column) < slices.Max(column) {
			equal = append(equal, name)
		}
	}
	if equal != nil && len(equal) < features.Dims() {
		log.Warn("some features are equal in every pair, as a sample's known properties would be (leave those out with --ignore)", zap.String("features", listed(equal)))
	}
	var columns [2][]string
	has := [2]map[string]bool{{}, {}}
	fold := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	for side, t := range tables {
		first, err := t.First()
		if err != nil {
			return err
		}
		for _, c := range first.Columns() {
			columns[side], has[side][fold(c.Name)] = append(columns[side], c.Name), true
		}
	}
	for side, t := range tables {
		if own := slices.DeleteFunc(columns[side], func(name string) bool { return has[1-side][fold(name)] }); len(own) > 0 {
			log.Info("columns that only one file has are not mapped", zap.String("file", t.Name), zap.String("columns", listed(own)))
		}
	}
	return nil
}

func listed(names []string) string {
	text := strings.Join(names[:min(len(names), mostNamed)], ", ")
	if len(names) > mostNamed {
		text += fmt.Sprintf(" and %d more", len(names)-mostNamed)
	}
	return text
}
