package fit

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/numeric/recording"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// An aligned fit cannot work on a draw of the rows, so it takes more of them. Its
// ridge costs the cube of the features, some seventy times over.
const (
	mostAlignedRows     = 1 << 20
	mostAlignedFeatures = 1024
)

func (o Options) checkAligned() error {
	switch {
	case !o.Aligned && o.Band != 0:
		return fmt.Errorf("%w: --band needs --aligned", config.ErrInvalid)
	case o.Band < 0:
		return fmt.Errorf("%w: --band %d is negative", config.ErrInvalid, o.Band)
	case o.Aligned && (o.Joint || o.LambdaGamma != 0 || o.Tolerance != 0 || o.MaxIterations != 0):
		return fmt.Errorf("%w: --aligned solves no transport problem, so it takes none of --method joint, --lambda-gamma, --max-iter and --tolerance", config.ErrInvalid)
	}
	return nil
}

// fitAligned fits the map to the rows that two recordings of one run share.
func fitAligned(ctx context.Context, s minibatch.Settings, o Options, features codec.Features, source, target dataset.Sample, log *zap.Logger) (*codec.Model, error) {
	d := features.Dims()
	if d > mostAlignedFeatures || int64(len(source.Numbers)) < source.Complete || int64(len(target.Numbers)) < target.Complete {
		return nil, fmt.Errorf("cannot align %d rows with %d, of %d features: the limits are %d rows, %d features and %d values a side (fit on a stretch of the run)",
			source.Complete, target.Complete, d, mostAlignedRows, mostAlignedFeatures, dataset.MostValues)
	}
	options := recording.Options{Band: o.Band, Sigma: s.Sigma, NoBias: !s.Bias, Pull: s.Pull}
	if o.LambdaMap > 0 {
		options.Pull = o.LambdaMap / float64(d)
	}
	if s.Map == "kernel" {
		options.Landmarks = s.Landmarks
	}
	fit, err := recording.Fit(ctx, source.X, target.X, options)
	if err != nil {
		return nil, err
	}
	if fit.EvidenceRatio < recording.ClearEvidenceRatio {
		log.Warn("the alignment is in doubt: the target played backwards fits nearly as well (write the pairs with --plan, and compare their times)")
	}
	entries := make([]ot.Entry, len(fit.Pairs))
	for k, p := range fit.Pairs {
		entries[k] = ot.Entry{Source: p.Source, Target: p.Target, Mass: 1 / float64(len(entries))}
	}
	if o.Plan != "" {
		coupling, err := ot.NewSparseCoupling(len(source.Numbers), len(target.Numbers), entries)
		if err == nil {
			err = writePlan(o.Plan, coupling, source.Numbers, target.Numbers)
		}
		if err != nil {
			return nil, err
		}
	}
	first, last := entries[0], entries[len(entries)-1]
	return &codec.Model{Features: features, Map: fit.Map, Fill: columnMeans(source.X), Notes: map[string]string{
		"fitted_by": "alignment",
		"pull":      fmt.Sprintf("%.3g", fit.Pull),
		"pairs": fmt.Sprintf("%d, from source row %d with target row %d to source row %d with target row %d", len(entries),
			source.Numbers[first.Source], target.Numbers[first.Target], source.Numbers[last.Source], target.Numbers[last.Target]),
		"why": fmt.Sprintf("the map explains %.1f%% of the paired rows' variance, and the alignment has %.1f times the evidence of chance", 100*fit.Explained, fit.EvidenceRatio),
	}}, nil
}

func columnMeans(x *mat.Dense) []float64 {
	means := make([]float64, x.RawMatrix().Cols)
	for j := range means {
		means[j] = stat.Mean(mat.Col(nil, j, x), nil)
	}
	return means
}
