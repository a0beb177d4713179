package codec

import (
	"math"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// structOf takes names and types in turn.
func structOf(members ...any) arrow.DataType {
	var fields []arrow.Field
	for ; len(members) > 0; members = members[2:] {
		fields = append(fields, arrow.Field{Name: members[0].(string), Type: members[1].(arrow.DataType), Nullable: true})
	}
	return arrow.StructOf(fields...)
}

func doubling(features Features) *Model {
	d := features.Dims()
	matrix := mat.NewDense(d, d, nil)
	for i := range d {
		matrix.Set(i, i, 2)
	}
	return &Model{Features: features, Map: must(ot.NewLinearMap(make([]float64, d), matrix, make([]float64, d))), Fill: make([]float64, d)}
}

func TestMembersOfStructsAreFeatures(t *testing.T) {
	event := func(n arrow.DataType) arrow.DataType {
		return structOf("a", f32, "note", text, "deep", structOf("n", n, "v", arrow.ListOf(f64)))
	}
	tags := col{"tags", structOf("host", text, "y", i64), `[{"host": "p", "y": 7}, null, {"host": "q", "y": 8}]`}
	b := batchOf(col{"x", f64, `[1, 2, 3]`}, tags, col{"e", event(i64),
		`[{"a": 1.5, "note": "one", "deep": {"n": 2, "v": [3, 4]}}, {"a": 1, "note": "two", "deep": null}, {"a": -9, "deep": {"n": 5, "v": [6, 7]}}]`})
	features := must(ChooseFeatures(b.Columns(), b.Columns(), Selection{Features: []string{"e.*"}}))
	wantEqual(t, features.String(), "e.a, e.deep.n, e.deep.v (2 values)")

	e := must(b.Extract(features, "tags.y", "", nil))
	_, labels := e.Complete()
	wantEqual(t, [][]string{labels, must(e.Keys("Tags.Host")), must(b.Keys("tags.host"))}, [][]string{{"7", "8"}, {"p", "q"}, {"p", "", "q"}})
	wantEqual(t, asText(t, "a.jsonl", must(e.Rejected()))[:58], `{"x":2.0,"tags":null,"e":{"a":1.0,"note":"two","deep":null`)

	model := doubling(features)
	first := `{"a": 3, "note": "one", "deep": {"n": 4, "v": [6, 8]}}`
	wantBatch(t, must(Audit{KeepRaw: true}.Apply(b.Slice(0, 1), doubling(features[1:2]), "", "")).Output,
		col{"x", f64, `[1]`}, col{tags.name, tags.typ, `[{"host": "p", "y": 7}]`},
		col{"e", event(f64), `[{"a": 1.5, "note": "one", "deep": {"n": 4, "v": [3, 4]}}]`}, col{"raw_e.deep.n", i64, `[2]`})
	model.Markers = []string{"-9"}
	wantBatch(t, must(b.Apply(model, "", MissingPass)).Output, col{"x", f64, `[1, 2, 3]`}, tags,
		col{"e", event(f64), `[` + first + `, {"a": 1, "note": "two", "deep": null}, {"a": null, "deep": {"n": 5, "v": [6, 7]}}]`})

	whole := batchOf(col{"s", structOf("a", f64, "b", f64), `[{"a": 1, "b": 2}]`}, col{"x", f64, `[3]`})
	wantBatch(t, must(whole.Apply(doubling(scalars("x", "s.b")), "", "")).Output,
		col{"s", structOf("a", f64, "b", f64), `[{"a": 1, "b": 4}]`}, col{"x", f64, `[6]`})
}

func TestAMemberOfANullStructIsMissingWhateverItHolds(t *testing.T) {
	b := batchOf(col{"s", structOf("a", f64), `[{"a": 1}, {"a": 2}]`})
	b.record.Columns[0].SetNull(1)
	wantEqual(t, must(b.Extract(scalars("s.a"), "", "", nil)).Rows(), []int{0})
}

func TestNestedColumnsAndDecimalsAreChosenWhenAskedForOrAlone(t *testing.T) {
	x, price := col{"x", f64, `[1]`}, col{"price", &arrow.Decimal128Type{Precision: 5, Scale: 2}, `["1.25"]`}
	place := col{"place", structOf("lat", f64, "floor", i64), `[{"lat": 1, "floor": 2}]`}
	for want, c := range map[string]struct {
		columns []col
		asked   []string
	}{
		"x":                      {[]col{x, price, place}, nil},
		"x, price":               {[]col{x, price, place}, []string{"*"}},
		"price, place.lat":       {[]col{price, place}, nil},
		"place.lat, place.floor": {[]col{x, place}, []string{"pl*"}},
		"place.lat":              {[]col{{"place.lat", f64, `[3]`}, place}, []string{"place.lat"}},
	} {
		columns := batchOf(c.columns...).Columns()
		wantEqual(t, must(ChooseFeatures(columns, columns, Selection{Features: c.asked})).String(), want)
	}
}

func TestDecimalsAreTheNearestFloats(t *testing.T) {
	small, large := &arrow.Decimal128Type{Precision: 9, Scale: 3}, &arrow.Decimal256Type{Precision: 60, Scale: 25}
	b := batchOf(col{"a", small, `["-27.347", "-200"]`}, col{"v", arrow.ListOf(large), `[["0.1", "-1e30"], ["1", "2"]]`}, col{"y", small, `["1.500", "20"]`})
	model := doubling(Features{{Name: "a"}, {Name: "v", Width: 2}})
	model.Markers = []string{"-200"}
	wantBatch(t, must(b.Apply(model, "", "")).Output, col{"a", f64, `[-54.694]`}, col{"v", arrow.ListOf(f64), `[[0.2, -2e30]]`}, col{"y", small, `["1.5"]`})
	wantEqual(t, must(b.Labels("y")), []string{"1.5", "20"})
}

func TestSparkVectorsAreFeaturesIfDense(t *testing.T) {
	vector := structOf("type", i8, "size", arrow.PrimitiveTypes.Int32, "indices", arrow.ListOf(arrow.PrimitiveTypes.Int32), "values", arrow.ListOf(f64))
	const sparse = `{"type": 0, "size": 9, "indices": [0, 8], "values": [3, 4]}`
	b := batchOf(col{"v", vector, `[{"type": 1, "values": [1, 2]}, ` + sparse + `]`})
	columns := b.Slice(0, 1).Columns()
	model := doubling(must(ChooseFeatures(columns, []Column{{Name: "v", Width: 2}}, Selection{})))
	for _, model.Markers = range [][]string{nil, {"3"}} {
		mapped := must(b.Apply(model, "", MissingImpute))
		wantBatch(t, mapped.Output, col{"v", vector, `[{"type": 1, "values": [2, 4]}]`})
		wantBatch(t, mapped.Rejected, col{"v", vector, `[` + sparse + `]`},
			col{errorColumn, text, `["column \"v\": the Spark vector is sparse (convert the column with vector_to_array)"]`})
	}
}

func TestAClockIsNoFeatureUnlessNamed(t *testing.T) {
	series := func(from, step float64, shuffled bool) []float64 {
		values := make([]float64, 12)
		for i := range values {
			values[i] = from + step*float64(i)
		}
		if shuffled {
			values[3], values[7] = values[7], values[3]
		}
		return values
	}
	b := must(NewBatch(
		Values{"at", series(1.7e12, 0.5, false)}, Values{"EventTime", series(1.7e9, 1, true)}, Values{"elapsed_s", series(0, 0.1, false)},
		Values{"hertz", series(1.7e9, 1, true)}, Values{"rise_time", series(0, 1, true)}, Values{"ramp", series(0, 1, false)},
		Values{"volts", series(0, 1, false)}, Values{"dead_time", series(math.Pi, 0, false)},
	))
	columns := b.Columns()
	features := must(ChooseFeatures(columns, columns, Selection{}))
	wantEqual(t, features.String(), "hertz, rise_time, ramp, volts, dead_time")
	wantEqual(t, LeftOut(columns, columns, Selection{}, features), []string{"at, EventTime, elapsed_s: it looks like a time (to map it, name it with --features)"})
	wantEqual(t, must(ChooseFeatures(columns, columns, Selection{Features: []string{"at"}})).String(), "at")
	wantEqual(t, b.Slice(0, 11).Columns()[2].Caveat, "")
}

func TestLeftOutNamesEachColumnOfNumbers(t *testing.T) {
	source, target, s := columnsOf("a,b_,#n,y,skip"), columnsOf("a,b,#n,y,c"), Selection{Label: "y", Ignore: []string{"skip"}}
	wantEqual(t, LeftOut(source, target, s, must(ChooseFeatures(source, target, s))), []string{
		"b_: only the source has numbers under that name",
		"n: it holds integers, which may be ids (to map it, name it with --features)",
		"b, c: only the target has numbers under that name",
	})
}

func TestLabelsThatAreNumbersArePlainAndMarkersAreUnknown(t *testing.T) {
	o := FileOptions{Missing: []string{"-99.9", "n.a."}}
	b := readText(t, "a.csv", "x;y\n1;1.234,567890123\n2;\u22120,50\n3;-99,90\n4;NaN\n5;n.a.\n6;2e3\n", o)
	wantEqual(t, must(b.Labels("y")), []string{"1234.567890123", "-0.5", "", "", "", "2000"})
	wantEqual(t, must(b.Keys("y"))[2], "-99,90")

	typed := batchOf(col{"x", f64, `[1, 2, 3]`}, col{"f", f32, `[-99.9, "NaN", 0.1]`}, col{"d", category, `["n.a.", "-99.90", "0.1"]`})
	file := must(readAll(tempFile(t, "a.parquet", asText(t, "a.parquet", typed)), o))[0]
	for _, b := range []*Batch{file, must(typed.MaskMarkers(scalars("x"), o.Missing))} {
		for _, label := range []string{"f", "d"} {
			_, labels := must(b.Slice(0, 3).Extract(scalars("x"), label, "", nil)).Complete()
			wantEqual(t, labels, []string{"", "", "0.1"})
		}
	}
}

func TestASparkVectorIsChosenOnlyIfNothingElseIsLeft(t *testing.T) {
	vector := structOf("type", i8, "size", arrow.PrimitiveTypes.Int32, "indices", arrow.ListOf(arrow.PrimitiveTypes.Int32), "values", arrow.ListOf(f64))
	spark := batchOf(col{"x", f64, `[1.5]`}, col{"probability", vector, `[{"type": 1, "values": [0.25, 0.75]}]`}).Columns()
	for _, target := range [][]Column{spark, {{Name: "x"}, {Name: "probability", Width: 2}}} {
		features := must(ChooseFeatures(spark, target, Selection{}))
		wantEqual(t, features.String(), "x")
		wantEqual(t, LeftOut(spark, target, Selection{}, features), []string{"probability: it is nested (to map it, name it with --features)"})
		wantEqual(t, must(ChooseFeatures(spark, target, Selection{Ignore: []string{"x"}})).Dims(), 2)
		wantEqual(t, must(ChooseFeatures(spark, target, Selection{Features: []string{"x", "probability"}})).Dims(), 3)
	}
}
