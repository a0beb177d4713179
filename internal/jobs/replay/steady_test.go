package replay

import (
	"bytes"
	"encoding/gob"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/samples"
	"github.com/otstream/otstream/minibatch"
)

const block = 512

// An outcome has, for each block, whether it brought a refit, and how far its mean came out from the truth's.
type outcome struct {
	refitted []bool
	off      []float64
}

// play adds an offset to the first feature of each block's rows, and labels one row of the block numbered labelled.
func play(t *testing.T, blocks, relearnRows, labelled int, offset func(block int) float64) (o outcome) {
	t.Helper()
	random, s := rand.New(rand.NewPCG(1, 0)), minibatch.Defaults()
	r := &Replay{Settings: s, Reference: minibatch.NewReference(s, 3), Block: block, RelearnRows: relearnRows}
	r.Reference.Add(minibatch.Rows{X: samples.Clean(random, 4000)})
	for b := range blocks {
		truth, rows := samples.Clean(random, block), minibatch.Rows{X: new(mat.Dense)}
		rows.X.Apply(func(_, f int, v float64) float64 { return v + 10 + offset(b)*float64(1-min(f, 1)) }, truth)
		if b == labelled {
			rows.Labels = append(make([]string, block-1), "a")
		}
		if b == 0 {
			r.ReadAhead(rows, block, nil)
			if _, err := r.WarmUp(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		mapped := mat.DenseCopyOf(rows.X)
		r.Guide.Model().Map().ApplyTo(mapped, mapped)
		report, err := r.Advance(t.Context(), block, rows, nil)
		var stored bytes.Buffer
		if err == nil {
			err = gob.NewEncoder(&stored).Encode(r.State)
		}
		if r.State = (State{}); err != nil || gob.NewDecoder(&stored).Decode(&r.State) != nil {
			t.Fatalf("block %d: %v", b, err)
		}
		o.refitted = append(o.refitted, report != nil)
		o.off = append(o.off, math.Abs(mat.Sum(mapped.ColView(0))-mat.Sum(truth.ColView(0)))/block)
	}
	return o
}

func count[T any](values []T, holds func(T) bool) (n int) {
	for _, v := range values {
		if holds(v) {
			n++
		}
	}
	return n
}

func (o outcome) refits(from, to int) int {
	return count(o.refitted[from:to], func(refitted bool) bool { return refitted })
}

func TestAStepAmidSteadyRowsCostsNoMoreThanWithEveryRefit(t *testing.T) {
	t.Parallel()
	step := func(b int) float64 { return 4 * float64(min(1, b/40)) }
	wrong := func(o outcome) int { return count(o.off, func(off float64) bool { return off > 0.5 }) }
	o, always := play(t, 110, 4096, 100, step), play(t, 60, 0, -1, step)
	if wrong(o) > wrong(always) || always.refits(20, 40) != 20 {
		t.Errorf("%d blocks are wrong, against %d", wrong(o), wrong(always))
	}
	// The stepped feature stays named, and so the learner at work, for sixteen half-lives.
	if o.refits(20, 40) > 0 || o.refits(40, 72) != 32 || o.refits(95, 100) > 0 || o.refits(100, 108) != 8 {
		t.Errorf("the refits are %v", o.refitted)
	}
}

func TestASlowRampIsFollowedWithFewRefits(t *testing.T) {
	t.Parallel()
	o := play(t, 300, 4096, -1, func(b int) float64 { return 0.004 * float64(b) })
	if far := count(o.off, func(off float64) bool { return off > 0.3 }); far > 0 || o.refits(0, 300) > 100 {
		t.Errorf("%d refits leave the blocks off by %.2f", o.refits(0, 300), o.off)
	}
}

func TestAFastRampIsNeverSteady(t *testing.T) {
	t.Parallel()
	if o := play(t, 24, 4096, -1, func(b int) float64 { return 0.2 * float64(b%12) }); o.refits(1, 24) != 23 {
		t.Errorf("the refits are %v", o.refitted)
	}
}
