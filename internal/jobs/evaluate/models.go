package evaluate

import (
	"context"
	"fmt"
	"math"

	"github.com/kballard/go-shellquote"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
)

// The names of the downstream models, and what sentences call them.
const neighbours, linear, forest, command = "neighbours", "linear", "forest", "command"

var modelWords = map[string]string{neighbours: "nearest neighbours", linear: "the linear model", forest: "the forest", command: "your model"}

// A task is what the downstream models predict. Its answers are responses, or indices of classes.
type task struct {
	measure Measure
	// classes has those of the target first, and so many of them are known.
	classes []string
	known   int
	index   map[string]int
	// mean is the response that a guess gives.
	mean float64
}

// encode turns labels or responses that are not empty into numbers, and adds any new classes.
func (t *task) encode(labels []string) []float64 {
	y := make([]float64, len(labels))
	for i, label := range labels {
		if t.measure == RMSE {
			y[i], _ = predict.Number(label)
			continue
		}
		class, found := t.index[label]
		if !found {
			class, t.index[label], t.classes = len(t.classes), len(t.classes), append(t.classes, label)
		}
		y[i] = float64(class)
	}
	return y
}

// A downstream is a model that the map should serve. It answers for raw rows.
type downstream struct {
	name    string
	predict func(minibatch.Rows) ([]float64, error)
	// parts are the small forests that a forest is made of.
	parts []downstream
}

// freeze trains the three built-in models on rows that were standardised by the scale.
func freeze(training predict.Training, scale baseline.Scale, seed uint64) []downstream {
	onRaw := func(name string, m predict.Model) downstream {
		return downstream{name: name, predict: func(rows minibatch.Rows) ([]float64, error) {
			return m.Predict(scale.Standardise(rows.X)), nil
		}}
	}
	grown := predict.NewForest(training, predict.Trees, seed)
	trees := onRaw(forest, grown)
	for _, part := range grown.Parts(partTrees) {
		trees.parts = append(trees.parts, onRaw(forest, part))
	}
	return []downstream{onRaw(neighbours, predict.Neighbours(training)), onRaw(linear, predict.NewLinear(training)), trees}
}

// usersModel answers by the command.
func (j *judge) usersModel(ctx context.Context) downstream {
	return downstream{name: command, predict: func(rows minibatch.Rows) ([]float64, error) {
		lines, err := j.command.predict(ctx, j.model, rows)
		if err != nil {
			return nil, err
		}
		for i, line := range lines {
			if line == "" {
				return nil, fmt.Errorf("line %d of its output is empty", i+1)
			}
			if y, known := predict.Number(line); j.task.measure == RMSE && (!known || math.Abs(y) > mostResponse) {
				return nil, fmt.Errorf("line %d of its output is %.80q, and not a number within ±%g", i+1, line, mostResponse)
			}
		}
		return j.task.encode(lines), nil
	}}
}

// predictions are the true answers of some rows, and each model's.
type predictions struct {
	truth  []float64
	models []answers
}

// answers are one model's in each treatment, with those of its parts.
type answers struct {
	name  string
	said  [treatments][]float64
	parts []answers
}

// predictAll asks each model once for each treatment of the given rows.
func (j *judge) predictAll(rows minibatch.Rows, among []int) (predictions, error) {
	rows = holdout.Pick(rows, among)
	p := predictions{truth: j.task.encode(rows.Labels)}
	treated, err := j.treat(rows)
	if err != nil {
		return p, err
	}
	for _, model := range j.models {
		a, err := model.ask(treated, rows.Keys)
		if err != nil { // only the command can fail
			return p, fmt.Errorf("--predict %s, %w", shellquote.Join(j.command.Words...), err)
		}
		p.models = append(p.models, a)
	}
	return p, nil
}

func (d downstream) ask(treated [treatments]*mat.Dense, keys []string) (a answers, err error) {
	a = answers{name: d.name, parts: make([]answers, len(d.parts))}
	for k, x := range treated {
		if a.said[k], err = d.predict(minibatch.Rows{X: x, Keys: keys}); err != nil {
			return a, fmt.Errorf("on the %s rows: %w", treatmentWords[k], err)
		}
	}
	for i, part := range d.parts {
		if a.parts[i], err = part.ask(treated, keys); err != nil {
			return a, err
		}
	}
	return a, nil
}

// of returns the predictions at some places.
func (p predictions) of(places []int) predictions {
	return predictions{vec.Pick(p.truth, places), answersAt(p.models, places)}
}

func answersAt(all []answers, places []int) (picked []answers) {
	for _, a := range all {
		for k := range a.said {
			a.said[k] = vec.Pick(a.said[k], places)
		}
		a.parts = answersAt(a.parts, places)
		picked = append(picked, a)
	}
	return picked
}

// misclassified reports whether most of the models are wrong at a place.
func (p predictions) misclassified(treatment, place int) bool {
	wrong := 0
	for _, a := range p.models {
		if a.said[treatment][place] != p.truth[place] {
			wrong++
		}
	}
	return 2*wrong > len(p.models)
}
