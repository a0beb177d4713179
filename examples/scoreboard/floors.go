package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
)

// suite is a line of the files table: some tasks, and the least that the defaults must score on them.
type suite struct {
	name  string
	tasks func(run) []task
	// floor takes the best baseline's accuracy. Both are in percent.
	floor func(best float64) float64
}

var suites = []suite{
	{"Gas sensors ageing", func(r run) []task { return r.ageing(0) }, nearBest},
	{"The same, with 50 labels a batch", func(r run) []task { return r.ageing(50) }, func(float64) float64 { return 90 }},
	{"Cross-talk", run.crossTalk, func(float64) float64 { return 98 }},
	{"Class mix, no drift", run.classMix, nearBest},
	{"USPS and MNIST digits", run.digits, func(best float64) float64 { return best + 5 }},
	{"Office-Caltech SURF", func(run) []task { return surf() }, nearBest},
}

// nearBest is the floor where transport has little to add: it must cost no more than another seed might.
func nearBest(best float64) float64 { return best - 1.5 }

func files(r run) {
	if err := r.score(suites); err != nil {
		log.Print(err)
	}
}

// score prints a line for each suite, and returns an error that names those under their floor.
func (r run) score(suites []suite) error {
	compareHeader("Floor")
	var short []error
	for _, s := range suites {
		scores := r.accuracies(true, s.tasks(r))
		baselines, got := scores[:len(scores)-1], scores[len(scores)-1]
		floor := s.floor(slices.Max(baselines))
		line(s.name, "%.1f", append(scores, floor)...)
		if !(got >= floor) {
			short = append(short, fmt.Errorf("%s: otstream scores %.2f, under the floor of %.2f", s.name, got, floor))
		}
	}
	return errors.Join(short...)
}
