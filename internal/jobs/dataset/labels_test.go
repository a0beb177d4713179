package dataset

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
)

// joinedLabels returns the label of each row of a source, after joining a file of labels by id.
func joinedLabels(t *testing.T, log *zap.Logger, sourceText, labelsText string) ([]string, error) {
	lay(t, "source.csv", sourceText, "labels.csv", labelsText)
	options := codec.FileOptions{Missing: []string{"999"}}
	source, err := Open("source.csv", options)
	labels, labelsErr := Open("labels.csv", options)
	if err := errors.Join(err, labelsErr); err != nil {
		t.Fatal(err)
	}
	cfg, features := config.Default(), codec.Features{{Name: "x"}}
	cfg.ID, cfg.Label = "id", "gas"
	if _, err := JoinLabels(t.Context(), source, labels, features, cfg, log); err != nil {
		return nil, err
	}
	sample, err := Load(source, features, "gas", 10, 0)
	return sample.Labels, err
}

func TestAnIDIsANameAndNoReading(t *testing.T) {
	got, err := joinedLabels(t, zap.NewNop(), "id,x\n1.1,0.5\n1.10,1.5\n999,2.5\n7,3.5\n", "id,gas\n1.10,b\n1.1,a\n999,c\n7.0,d\n")
	if want := []string{"a", "b", "c", "d"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, and want %q", got, err, want)
	}
}

func TestALabelsIDHasALimit(t *testing.T) {
	for extra, refused := range []bool{false, true} {
		id := strings.Repeat("a", longestID+extra)
		if _, err := joinedLabels(t, zap.NewNop(), "id,x\n"+id+",0.5\nb,1.5\n", "id,gas\n"+id+",a\n"); (err != nil) != refused {
			t.Errorf("an id of %d bytes: %v", len(id), err)
		}
	}
}

func TestALineThatLabelsSeveralRowsGetsAWarning(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	got, err := joinedLabels(t, zap.New(core), "id,x\na,1\nb,2\nb,3\nc,4\nc,5\nb,6\nd,7\nd,8\n", "id,gas\na,p\nb,q\nc,r\n")
	if want := []string{"p", "q", "q", "r", "r", "q", "", ""}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if logs.FilterField(zap.Int("ids", 2)).FilterField(zap.Int("rows", 5)).FilterField(zap.String("first_id", "b")).Len() != 1 {
		t.Errorf("logged %v", logs.All())
	}
}
