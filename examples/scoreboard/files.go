package main

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// task is a source to learn from, a target to freeze classifiers on, and drifted rows to score.
type task struct {
	source, target, probe minibatch.Rows
	known                 int // source rows whose labels are shown
	pixels                bool
}

// methods are the columns of a comparison: the baselines, and last otstream.
var methods = []string{"Unadapted", "Z-score", "Gaussian map", "otstream"}

func compareHeader(more ...string) { header(slices.Concat([]string{"Task"}, methods, more)...) }

func (r run) compare(name string, targetLabels bool, tasks ...task) {
	line(name, "%.1f", r.accuracies(targetLabels, tasks)...)
}

// accuracies returns each method's mean accuracy over the tasks.
func (r run) accuracies(targetLabels bool, tasks []task) []float64 {
	means := make([]float64, len(methods))
	for _, t := range tasks {
		shown := t.target
		if !targetLabels {
			shown.Labels = nil
		}
		frozen := newClassifiers(t.target, t.pixels)
		z := baseline.ZScore(t.probe.X, baseline.Measure(t.source.X), baseline.Measure(t.target.X))
		floats.AddScaled(means, 1/float64(len(tasks)), []float64{
			frozen.accuracy(t.probe),
			frozen.accuracy(minibatch.Rows{X: z, Labels: t.probe.Labels}),
			frozen.accuracy(rehearsal.Mapped(must(ot.FitGaussianMap(t.source.X, t.target.X, 0.01)), t.probe)),
			frozen.accuracy(rehearsal.Mapped(r.fit(rehearsal.Unlabelled(t.source, t.known), shown).Map(), t.probe)),
		})
	}
	return means
}

func unlabelled(r run) {
	compareHeader()
	r.compare("Gas sensors ageing", false, r.ageing(0)...)
	r.compare("Cross-talk", false, r.crossTalk()...)
	r.compare("Class mix, no drift", false, r.classMix()...)
	r.compare("USPS and MNIST digits", false, r.digits()...)
}

// ageing maps each later batch onto the first. Rows whose labels are shown are not scored.
func (r run) ageing(known int) (tasks []task) {
	for batch := 2; batch <= 10; batch++ {
		source := r.shuffled(gas(batch))
		probe := minibatch.Rows{X: source.X, Labels: slices.Clone(source.Labels)}
		clear(probe.Labels[:known])
		tasks = append(tasks, task{source: source, target: gas(1), probe: probe, known: known})
	}
	return tasks
}

// drifted splits rows in three, and passes the source and the probe through drift.
func (r run) drifted(rows minibatch.Rows, drift func(minibatch.Rows) minibatch.Rows) task {
	parts := r.parts(rows, 3)
	return task{source: drift(parts[0]), target: parts[1], probe: drift(parts[2])}
}

func (r run) faulty(rows minibatch.Rows, fault rehearsal.Fault) task {
	m := fault.Draw(rows.X.RawMatrix().Cols, r.rng)
	return r.drifted(rows, func(part minibatch.Rows) minibatch.Rows { return rehearsal.Mapped(m, part) })
}

func (r run) crossTalk() (tasks []task) {
	for _, strength := range []float64{0.5, 1, 1.5} {
		tasks = append(tasks, r.faulty(standard(gas(7)), rehearsal.Fault{CrossTalk: strength, Offset: 1, Sensors: 16}))
	}
	return tasks
}

func (r run) classMix() []task {
	skewed := func(batch int, common string) task {
		return r.drifted(gas(batch), func(part minibatch.Rows) minibatch.Rows { return rehearsal.Skew(part, common, r.rng) })
	}
	return []task{skewed(7, "1"), skewed(10, "4")}
}

func (r run) digits() []task {
	onto := func(source, target string) task {
		halves := r.parts(load("digits/"+source), 2)
		return task{source: halves[0], target: load("digits/" + target), probe: halves[1], pixels: true}
	}
	return []task{onto("usps", "mnist"), onto("mnist", "usps")}
}

func surf() (tasks []task) {
	shares := func(domain string) minibatch.Rows {
		rows := load("office-surf/" + domain)
		for i := range rows.Labels {
			floats.Scale(1/floats.Sum(rows.X.RawRowView(i)), rows.X.RawRowView(i))
		}
		return rows
	}
	for _, pair := range [][2]string{{"webcam", "amazon"}, {"caltech", "amazon"}, {"dslr", "webcam"}} {
		source := shares(pair[0])
		tasks = append(tasks, task{source: source, target: shares(pair[1]), probe: source})
	}
	return tasks
}
