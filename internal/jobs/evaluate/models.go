package evaluate

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/numeric/predict"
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

// answers turns labels or responses that are not empty into numbers, and adds any new classes.
func (t *task) answers(labels []string) []float64 {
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
}

// freeze trains the three built-in models.
func (j *judge) freeze(training predict.Training) []downstream {
	onRaw := func(name string, m predict.Model) downstream {
		return downstream{name, func(rows minibatch.Rows) ([]float64, error) { return m.Predict(j.target.Standardise(rows.X)), nil }}
	}
	return []downstream{
		onRaw(neighbours, predict.Neighbours(training)), onRaw(linear, predict.NewLinear(training)), onRaw(forest, predict.NewForest(training, j.seed)),
	}
}

// usersModel answers by the command.
func (j *judge) usersModel(ctx context.Context) downstream {
	return downstream{command, func(rows minibatch.Rows) ([]float64, error) {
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
		return j.task.answers(lines), nil
	}}
}

// predictions are the true answers of some rows, and each model's in each treatment.
type predictions struct {
	truth  []float64
	names  []string
	models [][treatments][]float64
}

// predictAll asks each model once for each treatment of the given rows.
func (j *judge) predictAll(rows minibatch.Rows, among []int) (predictions, error) {
	rows = holdout.Pick(rows, among)
	p := predictions{truth: j.task.answers(rows.Labels), models: make([][treatments][]float64, len(j.models))}
	treated, err := j.treat(rows)
	if err != nil {
		return p, err
	}
	for m, model := range j.models {
		p.names = append(p.names, model.name)
		for k, x := range treated {
			// Only the command can fail.
			if p.models[m][k], err = model.predict(minibatch.Rows{X: x, Keys: rows.Keys}); err != nil {
				return p, fmt.Errorf("--predict %s, on the %s rows: %w", strings.Join(j.command.Words, " "), treatmentWords[k], err)
			}
		}
	}
	return p, nil
}

// of returns the predictions at some places.
func (p predictions) of(places []int) predictions {
	part := predictions{truth: pick(p.truth, places), names: p.names, models: slices.Clone(p.models)}
	for m, answers := range p.models {
		for k := range answers {
			part.models[m][k] = pick(answers[k], places)
		}
	}
	return part
}

// misclassified reports whether most of the models are wrong at a place.
func (p predictions) misclassified(treatment, place int) bool {
	wrong := 0
	for _, answers := range p.models {
		if answers[treatment][place] != p.truth[place] {
			wrong++
		}
	}
	return 2*wrong > len(p.models)
}

func pick[T any](values []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}
