package codec

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
)

// columnsOf reads "a,#n,v:": a float, an integer and a vector of two.
func columnsOf(list string) (columns []Column) {
	for name := range strings.SplitSeq(list, ",") {
		c := Column{Name: strings.Trim(name, "#:"), Integer: name[0] == '#'}
		c.Width = 2 * strings.Count(name, ":")
		columns = append(columns, c)
	}
	return columns
}

func TestChooseFeatures(t *testing.T) {
	list := func(s ...string) []string { return s }
	for _, c := range []struct {
		source, target string
		selection      Selection
		want, cause    string
	}{
		{source: "b,a,only,v:", target: "a,v:,b,other", want: "a,v:,b"},
		{source: " A ,#b", target: "a,b", want: "a,b"},
		{source: "T", target: "t,T", want: "T"},
		{source: "a,#__index_level_0__,#y", target: "a,#__index_level_0__,#y", selection: Selection{Label: "Y"}, want: "a"},
		{source: "a,#id", target: "a,#id", cause: "sensor or an id, and both sides have id"},
		{source: "a,b,#id,#n", target: "a,b,#id,#n", selection: Selection{Ignore: list("id", "b")}, want: "a"},
		{source: "#id,#n", target: "#id,#n", selection: Selection{Ignore: list("id")}, want: "#n"},
		{source: "#t_1,t_m/s,t_y,u", target: "u,t_y,t_m/s,#t_1", selection: Selection{Features: list("T_*"), Label: "t_y"}, want: "t_m/s,#t_1"},
		{source: "T [K],T K", target: "T [K],T K", selection: Selection{Features: list("T [K]")}, want: "T [K]"},
		{source: "a", target: "a,b", selection: Selection{Features: list("a", "b")}, cause: `in the source matches "b"`},
		{source: "a", target: "a", selection: Selection{Features: list("[")}, cause: "valid pattern"},
		{source: "a,y", target: "a,y", selection: Selection{Features: list("y"), Label: "y"}, cause: "both the label and a feature"},
		{source: "v:", target: "v::", cause: "vectors of 2 in the source but vectors of 4"},
		{source: "Ab,aB", target: "ab", cause: "2 columns answer"},
		{source: "a", target: "b", cause: "the source has a; the target has b"},
		{source: "v" + strings.Repeat(":", 5000), target: "v" + strings.Repeat(":", 5000), cause: "over the limit of 8192"},
	} {
		got, err := ChooseFeatures(columnsOf(c.source), columnsOf(c.target), c.selection)
		if c.cause == "" {
			wantEqual(t, must(got, err), Features(columnsOf(c.want)))
			continue
		}
		wantError(t, err, c.cause)
		wantEqual(t, errors.Is(err, ErrSelection), true)
	}
}

func TestColumnsListsWhatCouldBeAFeature(t *testing.T) {
	f := Features(batchOf(append(mixed(), col{"ragged", arrow.ListOf(f64), `[[1], [1, 2], [], [1]]`})...).Columns())
	wantEqual(t, f, Features(columnsOf("x,v:,#pair:")))
	wantEqual(t, f.Names(), []string{"x", "v[0]", "v[1]", "pair[0]", "pair[1]"})
	wantEqual(t, f.String(), "x, v (2 values), pair (2 values)")
	wantEqual(t, f.Equal(columnsOf("#x,v:,pair:")), true)
	wantEqual(t, f.Equal(columnsOf("x,pair:,v:")), false)
}
