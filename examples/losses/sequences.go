package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

// The task is a cipher: each output symbol is a fixed random function of the
// input symbol and the one before it. The model sees those two.
const (
	symbols        = 12
	sequenceLength = 40
	testSequences  = 256
	batchSequences = 16
	sequenceEpochs = 30
	sequenceRate   = 0.03
)

// gapCost is what an unmatched symbol costs: two blind guesses of it. At the cost
// of one, the model escapes through gaps from the symbols that it is surest of
// and wrong about, and never unlearns them.
var gapCost = 2 * math.Log(symbols)

// encipher draws sequences, as runs of rows whose classes are the true output.
func encipher(cipher []int, sequences int, rng *rand.Rand) table {
	t := table{x: mat.NewDense(sequences*sequenceLength, 2*symbols, nil), kinds: symbols}
	for range sequences {
		previous := 0
		for range sequenceLength {
			current, row := rng.IntN(symbols), t.x.RawRowView(len(t.classes))
			row[previous], row[symbols+current] = 1, 1
			t.classes, previous = append(t.classes, cipher[previous*symbols+current]), current
		}
	}
	return t
}

// garble deletes each symbol, and inserts a random one before it, each at the given rate.
func garble(sequence []int, rate float64, rng *rand.Rand) (out []int) {
	for _, symbol := range sequence {
		if rng.Float64() < rate {
			out = append(out, rng.IntN(symbols))
		}
		if rng.Float64() >= rate {
			out = append(out, symbol)
		}
	}
	return out
}

// sequenceLoss adds to paid its gradient with respect to −log p, for one sequence.
type sequenceLoss func(ctx context.Context, paid, p *mat.Dense, target []int) error

// positionWise is cross-entropy between the positions that both sequences have.
func positionWise(_ context.Context, paid, _ *mat.Dense, target []int) error {
	for i, symbol := range target[:min(len(target), sequenceLength)] {
		paid.Set(i, symbol, 1)
	}
	return nil
}

// aligned is the alignment loss, with cross-entropy as the cost of a match.
func aligned(ctx context.Context, paid, p *mat.Dense, target []int) error {
	if len(target) == 0 {
		return nil
	}
	costs := loss.AlignmentCosts{
		Match:     mat.NewDense(sequenceLength, len(target), nil),
		SourceGap: slices.Repeat([]float64{gapCost}, sequenceLength),
		TargetGap: slices.Repeat([]float64{gapCost}, len(target)),
	}
	for i := range sequenceLength {
		for j, symbol := range target {
			costs.Match.Set(i, j, surprise(p.At(i, symbol)))
		}
	}
	if _, _, err := new(loss.Alignment).Solve(ctx, &costs, costs); err != nil {
		return err
	}
	for i := range sequenceLength {
		for j, symbol := range target {
			paid.RawRowView(i)[symbol] += costs.Match.At(i, j)
		}
	}
	return nil
}

// scoreSequences trains on garbled targets, and returns the percentage of the
// true output that the model gets right on fresh sequences. The seed alone
// decides the data and the first weights.
func scoreSequences(ctx context.Context, sequences int, rate float64, objective sequenceLoss, gumbel bool, seed uint64) (float64, error) {
	rng := rand.New(rand.NewPCG(seed, 0))
	cipher := make([]int, symbols*symbols)
	for k := range cipher {
		cipher[k] = rng.IntN(symbols)
	}
	train, test := encipher(cipher, sequences, rng), encipher(cipher, testSequences, rng)
	var targets [][]int
	for sequence := range slices.Chunk(train.classes, sequenceLength) {
		targets = append(targets, garble(sequence, rate, rng))
	}
	net := newNetwork(2*symbols, 64, symbols, rng)
	for epoch := range sequenceEpochs {
		temperature := loss.AnnealedTemperature(epoch)
		for batch := range slices.Chunk(rng.Perm(sequences), batchSequences) {
			p := net.logits(train.runs(batch, sequenceLength).x)
			if gumbel {
				loss.GumbelSoftmaxTo(p, p, temperature, rng)
			} else {
				loss.SoftmaxTo(p, p, temperature)
			}
			paid := mat.NewDense(len(batch)*sequenceLength, symbols, nil)
			for k, number := range batch {
				own := func(m *mat.Dense) *mat.Dense {
					return m.Slice(k*sequenceLength, (k+1)*sequenceLength, 0, symbols).(*mat.Dense)
				}
				if err := objective(ctx, own(paid), own(p), targets[number]); err != nil {
					return 0, err
				}
			}
			net.learn(p, paid, temperature, sequenceRate*(1-float64(epoch)/sequenceEpochs))
		}
	}
	return net.accuracy(test.x, test.classes), nil
}
