package codec

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// byDevice doubles x, but adds 100 to that of the key "a", and sends that of "big" past a float32.
func byDevice() *Model {
	shift := func(by float64) KeyMap {
		return KeyMap{Map: &keymap.Map{Recipe: keymap.Offsets, Centre: []float64{0}, Gains: []float64{1}, Offset: []float64{by}}}
	}
	return &Model{
		Features: scalars("x"), Map: must(ot.NewLinearMap(nil, mat.NewDense(1, 1, []float64{2}), nil)), Fill: []float64{5}, Deviations: []float64{1},
		By: "device", Keys: map[string]KeyMap{"a": shift(100), "big": shift(1e39)},
	}
}

func keysOf(b *Batch) []string {
	return must(must(b.Extract(scalars("x"), "", MissingDead, nil)).Keys("Device"))
}

func TestKeysAreSpelledAlikeInEveryType(t *testing.T) {
	x := col{"x", f64, `[1, 2, "NaN", 4, 5]`}
	for _, c := range []col{
		{"device", i64, `[7, 7, 1, null, -8]`}, {"device", i8, `[7, 7, 1, null, -8]`}, {"device", arrow.PrimitiveTypes.Int32, `[7, 7, 1, null, -8]`},
		{"device", f64, `[7, 7, 1, "NaN", -8]`}, {"device", text, `["7", " 7.0", "1", "", "-8"]`}, {"device", category, `["7.00", "7", "1", null, "-8"]`},
	} {
		wantEqual(t, keysOf(batchOf(x, c)), []string{"7", "7", "", "-8"})
	}
	wantEqual(t, keysOf(batchOf(x)), []string(nil))
	wantEqual(t, keysOf(batchOf(col{"x", f64, `[1, 2]`}, col{"device", arrow.BinaryTypes.Binary, `["AAk=", "AAo="]`})), []string{"\x00\t", "\x00\n"})

	const ids = "007 7 7.0 999 123456789012345678901 123456789012345678902 9007199254740993 NA"
	file := tempFile(t, "a.csv", "x,device\n1.5,"+strings.ReplaceAll(ids, " ", "\n1.5,")+"\n")
	wantEqual(t, keysOf(must(readAll(file, FileOptions{Missing: []string{"999"}}))[0]), strings.Split(strings.NewReplacer("7.0", "7", "NA", "").Replace(ids), " "))
	file = tempFile(t, "a.arrows", string(message(col{"x", f64, `[1]`}, col{"device", i64, `[999]`})))
	wantEqual(t, keysOf(must(readAll(file, FileOptions{Missing: []string{"999"}}))[0]), []string{"999"})

	for _, key := range []string{"a", "TRUE", "false", "node", "1,0", "10.0.0.10", "\u00a07", "7\t", "é"} {
		wantEqual(t, keysOf(must(NewBatch(Values{"x", []float64{1}}, Values{"device", []string{key}}))), []string{plainLabel(key)})
	}
}

func TestAKeyedModelMapsEachRowByItsKey(t *testing.T) {
	devices := col{"device", category, `["a", "new", null, "a"]`}
	for _, number := range []arrow.DataType{f32, f64} {
		b, m := batchOf(devices, col{"x", number, `[1, 2, 3, 4]`}), byDevice()
		wantBatch(t, must(b.Apply(m, "", MissingDead)).Output, devices, col{"x", number, `[101, 4, 6, 104]`})
		wantBatch(t, must(Audit{Keying: &Keying{Key: "a"}}.Apply(b, m, "", MissingDead)).Output, devices, col{"x", number, `[101, 102, 103, 104]`})
		wantEqual(t, must(b.Slice(0, 0).Apply(m, "", MissingDead)).Output.Rows(), 0)
		m.MaxMove = 2.5
		wantBatch(t, must(Audit{KeepRaw: true}.Apply(b, m, "", MissingDead)).Output, devices, col{"x", number, `[3.5, 4, 5.5, 6.5]`}, col{"raw_x", number, `[1, 2, 3, 4]`})
	}
	mapped := must(batchOf(col{"device", text, `["big", "a"]`}, col{"x", f32, `[1, 2]`}).Apply(byDevice(), "", MissingDead))
	wantBatch(t, mapped.Output, col{"device", text, `["a"]`}, col{"x", f32, `[102]`})
	wantEqual(t, strings.Contains(mapped.Cause, "not a finite float32"), true)
}

func TestTheHookSeesEachRowToMapOnce(t *testing.T) {
	m, calls := byDevice(), 0
	m.Markers = []string{"-200"}
	b := batchOf(col{"k", text, `["a", "b", "c", null]`}, col{"x", f32, `[1, -200, 3, 4]`}, col{"label", i8, `[1, 2, null, 4]`})
	for missing, want := range map[Missing]string{MissingImpute: "[1 5 3 4] [2 10 6 8] [a b c ] [1 2  4] [false true false false]", MissingPass: "[1 3 4] [2 6 8] [a c ] [1  4] []"} {
		mapped := must(Audit{Keying: &Keying{Column: "k", Map: func(r KeyedRows) {
			wantEqual(t, fmt.Sprint(r.Raw.RawMatrix().Data, r.Mapped.RawMatrix().Data, r.Keys, r.Labels, r.Imputed), want)
			r.Mapped.Set(0, 0, math.MaxFloat64)
			calls++
		}}}.Apply(b, m, "label", missing))
		wantEqual(t, []any{mapped.Rejected.Rows(), viaLibrary(mapped.Output).Column(1).String()}, []any{1, "[(null) 6 8]"})
	}
	wantEqual(t, calls, 2)
}

func TestABadKeyColumnIsAFaultOfTheBatch(t *testing.T) {
	x := col{"x", f64, `[1]`}
	for cause, b := range map[string]*Batch{
		`missing column "device", which holds the keys`: batchOf(x),
		"keys are text, numbers or booleans":            batchOf(x, col{"device", arrow.ListOf(i8), `[[1]]`}),
		"2 columns answer":                              batchOf(x, col{"Device", i8, `[1]`}, col{"DEVICE", i8, `[1]`}),
	} {
		_, err := b.Apply(byDevice(), "", MissingDead)
		wantError(t, err, cause)
	}
	_, err := Audit{Keying: &Keying{Column: "x"}}.Apply(batchOf(x), byDevice(), "", MissingDead)
	wantError(t, err, "both the key and a feature")
	columns := []Column{{Name: "x"}, {Name: "device", Integer: true}}
	wantEqual(t, must(ChooseFeatures(columns, columns, Selection{By: "Device"})), scalars("x"))
	_, err = ChooseFeatures(columns, columns, Selection{By: "device", Features: []string{"device"}})
	wantError(t, err, "both the key and a feature")
}

// keyedMessage has 16 features, and a key of its own in each row.
func keyedMessage(rows int) (*Batch, *Model) {
	source, keys := randomBatch(rows, 16), make([]string, rows)
	for i := range keys {
		keys[i] = fmt.Sprint("device-", i)
	}
	model := &Model{Features: source.Columns()[1:], Map: must(ot.NewLinearMap(nil, mat.NewDense(16, 16, slices.Repeat([]float64{0.5}, 16*16)), nil))}
	return must(DecodeMessage(must(must(source.Append(Values{"device", keys})).Encode(math.MaxInt))[0], Limits{})), model
}

func TestKeysAreNotAllocatedOneByOne(t *testing.T) {
	b, _ := keyedMessage(1000)
	rows := must(b.Extract(scalars("f000"), "", MissingDead, nil)).Rows()
	for _, column := range []string{"id", "device"} {
		if n := testing.AllocsPerRun(3, func() { readKeys(b.record, slices.Index(b.Names(), column), rows) }); n > 4 {
			t.Errorf("the keys in %s take %v allocations", column, n)
		}
	}
}

func BenchmarkKeys(b *testing.B) {
	batch, model := keyedMessage(100)
	for name, audit := range map[string]Audit{"none": {}, "column": {Keying: &Keying{Column: "device", Map: func(KeyedRows) {}}}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(audit.Apply(batch, model, "", MissingDead)).Output.Release()
			}
		})
	}
}

func TestBadKeysInAModelNameTheirCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Model){
		"does not name their column":         func(m *Model) { m.By = "" },
		"a key has 0 bytes":                  func(m *Model) { m.Keys[""] = m.Keys["a"] },
		"a key has 1025 bytes":               func(m *Model) { m.Keys[strings.Repeat("k", 1025)] = m.Keys["a"] },
		`key "b" has no map`:                 func(m *Model) { m.Keys["b"] = KeyMap{} },
		"a move of NaN":                      func(m *Model) { m.Keys["b"] = KeyMap{Map: m.Keys["a"].Map, Moved: math.NaN()} },
		`key "a": a key's map is not one of`: func(m *Model) { m.Keys["a"].Map.Centre = nil },
	} {
		m := byDevice()
		spoil(m)
		_, _, err := EncodeModel(m)
		wantError(t, err, cause)
	}
	good := must(os.ReadFile("testdata/keyed-2.arrow"))
	for cause, swap := range map[string][2]string{
		"without otstream.by": {"otstream.by", "otstream.zz"}, "part of its keys' maps is missing": {"key_rows", "key_none"}, "there twice": {"pump-2", "pump-1"},
	} {
		_, _, err := DecodeModel(bytes.ReplaceAll(good, []byte(swap[0]), []byte(swap[1])))
		wantError(t, err, cause)
	}
}
