package main

import (
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

const (
	batchRows = 384
	bagEpochs = 60
	bagRate   = 0.01
	dropout   = 0.3
)

// shuffleWithinBags returns the rows with each run of size labels in a random
// order. This is done once: bags drawn afresh in each epoch would give a row's
// label away, as the only one that is in all of them.
func shuffleWithinBags(train table, size int, rng *rand.Rand) table {
	train.classes = slices.Clone(train.classes)
	for bag := range slices.Chunk(train.classes, size) {
		rng.Shuffle(len(bag), func(i, j int) { bag[i], bag[j] = bag[j], bag[i] })
	}
	return train
}

// trainOnBags trains a classifier on whole bags of size rows. With size 1 the
// matching loss is cross-entropy on the labels as they stand.
func trainOnBags(ctx context.Context, train table, size int, rng *rand.Rand) (*network, error) {
	net := newNetwork(train.x.RawMatrix().Cols, 64, train.kinds, rng)
	var matching loss.Matching
	for epoch := range bagEpochs {
		temperature, rate := loss.AnnealedTemperature(epoch), bagRate*(1-float64(epoch)/bagEpochs)
		for bags := range slices.Chunk(rng.Perm(len(train.classes)/size), batchRows/size) {
			batch := train.runs(bags, size)
			batch.drop(dropout, rng)
			p := net.logits(batch.x)
			// While the logits are small the noise decides the matching, so the
			// classifier does not settle on the guesses of its first weights.
			loss.GumbelSoftmaxTo(p, p, temperature, rng)
			paid, err := matchBags(ctx, &matching, p, batch.classes, size)
			if err != nil {
				return nil, err
			}
			net.learn(p, paid, temperature, rate)
		}
	}
	return net, nil
}

// matchBags returns the gradient of the bags' matching losses with respect to −log p.
func matchBags(ctx context.Context, matching *loss.Matching, p *mat.Dense, labels []int, size int) (*mat.Dense, error) {
	rows, kinds := p.Dims()
	costs := mat.NewDense(rows/size, size*size, nil)
	for i := range rows {
		bag := i / size
		for j, label := range labels[bag*size:][:size] {
			costs.Set(bag, i%size*size+j, surprise(p.At(i, label)))
		}
	}
	if err := matching.Solve(ctx, make([]float64, rows/size), costs, costs); err != nil {
		return nil, err
	}
	paid := mat.NewDense(rows, kinds, nil)
	for i := range rows {
		bag := i / size
		for j, label := range labels[bag*size:][:size] {
			paid.RawRowView(i)[label] += costs.At(bag, i%size*size+j)
		}
	}
	return paid, nil
}

// bagScore is the test accuracy of two classifiers that saw the same shuffled labels.
type bagScore struct{ matched, asGiven float64 }

// scoreBags trains on 4/5 of the rows, and tests on the rest. The seed alone
// decides the split, so every size gets the same one.
func scoreBags(ctx context.Context, all table, size int, seed uint64) (bagScore, error) {
	rng := rand.New(rand.NewPCG(seed, 0))
	order := rng.Perm(len(all.classes))
	test, train := all.runs(order[:len(order)/5], 1), all.runs(order[len(order)/5:], 1)
	standardise(train.x, test.x)
	train = shuffleWithinBags(train, size, rng)
	matched, err := trainOnBags(ctx, train, size, rand.New(rand.NewPCG(seed, 1)))
	if err != nil {
		return bagScore{}, err
	}
	asGiven := matched
	if size > 1 {
		if asGiven, err = trainOnBags(ctx, train, 1, rand.New(rand.NewPCG(seed, 1))); err != nil {
			return bagScore{}, err
		}
	}
	return bagScore{matched.accuracy(test.x, test.classes), asGiven.accuracy(test.x, test.classes)}, nil
}
