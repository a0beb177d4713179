package codec

import (
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/text/encoding/unicode"
)

func readText(t *testing.T, name, content string, o FileOptions) *Batch {
	t.Helper()
	batches, err := readAll(tempFile(t, name, content), o)
	if err != nil {
		t.Fatal(err)
	}
	return batches[0]
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.String()
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "site,a,b\nx,1.5,-2\ny,1234.25,3.5\n"
	for name, content := range map[string]string{
		"clean":            clean,
		"semicolons":       "site;a;b\r\nx;1,5;-2\r\ny;1234,25;3,5",
		"tabs and a BOM":   "\ufeff" + strings.ReplaceAll(clean, ",", "\t"),
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"carriage returns": strings.ReplaceAll(clean, "\n", "\r"),
		"titles":           "Readings,,\nExported by:,Plant 4, line 2\n\n" + clean,
		"comments":         "# one, two, three\n" + clean,
		"Excel's hint":     "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"empty rows":       "\n" + strings.ReplaceAll(clean, "\n", "\n,,\n \n"),
		"junk columns":     "site;a;b;;,,\nx;1,5;-2;;\ny;1234,25;3,5;;,\n;;;;,,\n",
		"spaces and case":  "Site, A , B\nx, 1.5 , -2\ny, 1234.25, 3.5\n",
		"spaced quotes":    "\"site\", \"a\", \"b\"\n\"x\", \"1.5\", \"-2\"\n\"y\", \"1234.25\", \"3.5\"\n",
		"thousands":        "site,a,b\nx,1.5,\u22122\ny,\"1,234.25\",+35e-1\n",
		"German thousands": "site;a;b\nx;1,5;-2\ny;1.234,25;3,5\n",
		"joined files":     "site,a,b\nx,1.5,-2\nsite,a,b\ny,1234.25,3.5\n",
		"pandas' index":    ",site,a,b\n0,x,1.5,-2\n1,y,1234.25,3.5\n",
		"stray quote":      "site,a,b,pipe\nx,1.5,-2,5\" wide\ny,1234.25,3.5\n",
		"annotations":      "#kind,text,real,real\n#default,none,,\n,site,a,b\n,x,1.5,-2\n,y,1234.25,3.5\n",
		"R's row names":    "\"site\"\t\"a\"\t\"b\"\n\"1\"\t\"x\"\t1.5\t-2\n\"2\"\t\"y\"\t1234.25\t3.5\n",
		"gzip":             gzipped(clean),
		"zeros at the end": clean + strings.Repeat("\x00", 99),
		"ids and notes":    "site,id,a,b,note\nx,007,1.5,-2,\ny,12,1234.25,3.5,\n",
	} {
		t.Run(name, func(t *testing.T) {
			b := readText(t, "a.csv", content, FileOptions{})
			features := must(ChooseFeatures(b.Columns(), b.Columns(), Selection{}))
			x, labels := must(b.Extract(features, "site", "", nil)).Complete()
			wantEqual(t, strings.ToLower(features.String()), "a, b")
			wantEqual(t, x.RawMatrix().Data, []float64{1.5, -2, 1234.25, 3.5})
			wantEqual(t, labels, []string{"x", "y"})
			wantEqual(t, b.Rows(), 2)
		})
	}
}

func TestOptionsSettleWhatIsAmbiguous(t *testing.T) {
	const ambiguous = "a;b\n1,234;5\n"
	_, err := readText(t, "a.csv", ambiguous, FileOptions{}).Extract(scalars("a"), "", "", nil)
	wantError(t, err, "--decimal")
	for _, c := range []struct {
		content, feature string
		options          FileOptions
		want             float64
	}{
		{ambiguous, "a", FileOptions{Decimal: ","}, 1.234},
		{ambiguous, "a", FileOptions{Decimal: "."}, 1234},
		{"a;b\n1,234;0,5\n", "a", FileOptions{}, 1.234},
		{"a,b\n1.234,5\n", "a", FileOptions{}, 1.234},
		{"0,1\n7.5,8\n", "1", FileOptions{}, 8},
		{"7.5 8\n", "1", FileOptions{HeaderLine: -1, Separator: " "}, 8},
		{"400,402\n7.5,8\n", "402", FileOptions{HeaderLine: 1}, 8},
		{"  u     v\n 7.5   -8 \n", "v", FileOptions{Separator: "spaces"}, -8},
		{"400,402\n7.5,8\n", "402", FileOptions{Names: []string{"402"}}, 8},
		{"Plant,North,Hall\nid,u,u2\nr,7.5,8\n", "u", FileOptions{Names: []string{"U"}}, 7.5},
		{",u,v\nr0,ERR,ERR\nr1,7.5,8\n", "v", FileOptions{}, 8},
		{"u,v\n7.5,8\n7.5,8" + strings.Repeat("\x00", 50), "v", FileOptions{}, 8},
		{"\xb0C,b\n7.5,8\n", "°C", FileOptions{Encoding: "windows-1252"}, 7.5},
	} {
		e := must(readText(t, "a.csv", c.content, c.options).Extract(scalars(c.feature), "", "", nil))
		wantEqual(t, e.X.RawMatrix().Data, []float64{c.want})
	}
}

func TestTextPassesThroughAndBadCellsAreRejected(t *testing.T) {
	b := readText(t, "a.csv", `id;x;price;when
007;1,5;2,50;01.02.2024
12345678901234567890123;oops;1,10;" a;b "
3;-200,0;-200;
4;2;1;x;surplus
5;4;1e3;=1+1
`, FileOptions{Missing: []string{"-200"}})
	out, rejected := doubled(must(b.Extract(scalars("x"), "", "", nil)))
	wantEqual(t, asText(t, "a.csv", out), "id;x;price;when\n007;3,0;2,50;01.02.2024\n5;8,0;1e3;=1+1\n")
	wantBatch(t, out, col{"id", text, `["007", "5"]`}, col{"x", f64, `[3, 8]`}, col{"price", f64, `[2.5, 1000]`}, col{"when", text, `["01.02.2024", "=1+1"]`})
	for _, want := range []string{
		`12345678901234567890123;oops;1,10;" a;b ";;"column ""x"": ""oops"" is not a number`,
		`3;-200,0;-200;;;"column ""x"": the value is a declared marker`,
		`;;;;"4;2;1;x;surplus";"the line has too many cells`,
	} {
		wantError(t, fmt.Errorf("%s", asText(t, "a.csv", rejected)), want)
	}

	// The same rows fail for the same reasons after a trip through Kafka.
	sent := must(DecodeMessage(must(b.Encode(math.MaxInt))[0], Limits{}))
	e := must(sent.Extract(scalars("x"), "", "", nil))
	wantEqual(t, e.X.RawMatrix().Data, []float64{1.5, 4})
	wantError(t, fmt.Errorf("%s", e.Cause()), `"oops" is not a number`)
}

func TestUnitsAndTotalsAreNotReadings(t *testing.T) {
	b := readText(t, "a.csv", "site,x,n\n,°C,-\na,1.5,1\nb,2.5,2\nc,3.5,3\nTotal,7.5,6\n", FileOptions{})
	out, rejected := doubled(must(b.Extract(scalars("x"), "", "", nil)))
	wantBatch(t, out, col{"site", text, `["a", "b", "c"]`}, col{"x", f64, `[3, 5, 7]`}, col{"n", i64, `[1, 2, 3]`})
	wantEqual(t, rejected.Rows(), 2)

	b = readText(t, "a.csv", "site,x\na,1.5\nTotal,1.5\nb,2.5\nTotal,2.5\n", FileOptions{})
	wantEqual(t, len(must(b.Extract(scalars("x"), "", "", nil)).Rows()), 4)
}

func TestALastRowIsATotalOnlyIfItAddsUp(t *testing.T) {
	for last, want := range map[string]int{"sum;2,2;0": 3, "Total;7,25;0": 3, "sum;4,01;0": 2} {
		b := readText(t, "a.csv", "id;x;zero\na;1,5;0\nb;2,5;0\n"+last, FileOptions{})
		wantEqual(t, len(must(b.Extract(scalars("x"), "", "", nil)).Rows()), want)
	}
}

func TestOnlyAHeaderWithNamesInOtherPlacesIsRefused(t *testing.T) {
	const header, rows = "Time,Temp,pH,NTU,Na,note\n", "noon,1.5,7.1,3.5,9,a\nnoon,2.5,7.2,4.5,8,b\n"
	for line, refused := range map[string][2]bool{ // under the header, and further down
		"UTC,degC,pH,NTU,mg,":        {false, false},
		"Time,Temp,pH,NTU,Na,remark": {false, false},
		"TIME,TEMP,PH,NTU,NA,NOTE":   {false, false},
		"noon,NA,NA,NA,NA,Temp":      {false, false},
		"UTC,NTU,pH,-,mg,":           {false, true},
		"Time,NTU,Temp,pH,Na,note":   {true, true},
		"time, ntu,TEMP,PH":          {true, true},
	} {
		for i, content := range []string{header + line + "\n" + rows + rows, header + rows + line + "\n" + rows} {
			_, err := readAll(tempFile(t, "a.csv", content), FileOptions{})
			if (err != nil) != refused[i] {
				t.Errorf("%q: got the error %v", content, err)
			}
		}
	}
	_, err := readAll(tempFile(t, "a.csv", "T,t\n1.5,2\n2.5,3\nt,T\n4,3.5\n"), FileOptions{})
	wantError(t, err, "line 4 is a header")
}

func TestSeveralNumbersInACellAreExplained(t *testing.T) {
	for content, want := range map[string]string{
		"x   y\n1.5   2\n":   `"1.5   2" holds several numbers in one cell (pass --separator spaces)`,
		"v,k\n[1.5 2. ],3\n": `in column "v", "[1.5 2. ]" holds several numbers in one cell (a vector needs commas`,
	} {
		_, err := readText(t, "a.csv", content, FileOptions{}).Extract(scalars("x"), "", "", nil)
		wantError(t, err, want)
	}
}

func TestGzipMayNotExpandWithoutBound(t *testing.T) {
	member := gzipped(strings.Repeat("a", 1<<20) + "\n")
	_, err := readAll(tempFile(t, "a.jsonl.gz", strings.Repeat(member, 30)), FileOptions{})
	wantError(t, err, "over the limit of 200 times its size")
}

func TestFormulasAreEscaped(t *testing.T) {
	b := readText(t, "a.csv", "x,=h\n-1.5,=1+1\n-2.5,-3\n-3.5,@a\n=cmd,b,c\n", FileOptions{})
	out, rejected := doubled(must(b.Extract(scalars("x"), "", "", nil)))
	wantEqual(t, strings.Contains(asText(t, "a.csv", rejected), `"'=cmd,b,c"`), true)
	var text strings.Builder
	w := must(NewWriter("-", &text, "csv"))
	w.EscapeFormulas()
	must(0, w.Write(out))
	must(0, w.Commit())
	wantEqual(t, text.String(), "x,'=h\n-3.0,'=1+1\n-5.0,-3\n-7.0,'@a\n")
}

func TestMembersOfJSONObjectsAreFeatures(t *testing.T) {
	b := readText(t, "a.jsonl", `{"f": {"z": 1.10, "a": 1, "in": {"v": [1, 2]}}, "tags": {"host": "é"}}
{"f": {"in": {"v": [3, 4], "k": null}}, "tags": {"host": "b"}}
{"f": {"a": "ERR", "in": {"v": [5, 6]}}}
{"f": {"a": -9, "in": {"v": [7, 8]}}, "tags": "none"}
`, FileOptions{})
	model := doubling(must(ChooseFeatures(b.Columns(), b.Columns(), Selection{Features: []string{"f.a", "f.in.v"}})))
	model.Markers = []string{"-9"}
	mapped := must(b.Apply(model, "", MissingImpute))
	wantEqual(t, asText(t, "a.jsonl", mapped.Output), `{"f":{"z":1.10,"a":2.0,"in":{"v":[2.0,4.0]}},"tags":{"host": "é"}}
{"f":{"in":{"v":[6.0,8.0],"k":null},"a":0.0},"tags":{"host": "b"}}
{"f":{"a":null,"in":{"v":[14.0,16.0]}},"tags":"none"}
`)
	wantError(t, fmt.Errorf("%s", asText(t, "a.jsonl", mapped.Rejected)), `{"f":{"a": "ERR", "in": {"v": [5, 6]}},"otstream_error":"column \"f.a\": \"ERR\" is not a number`)

	typed := must(readAll(tempFile(t, "a.parquet", asText(t, "a.parquet", mapped.Output)), FileOptions{}))[0]
	wantEqual(t, asText(t, "a.jsonl", typed.Slice(0, 1)), `{"f":{"z":1.1,"a":2.0,"in":{"v":[2.0,4.0],"k":null}},"tags":"{\"host\": \"é\"}"}`+"\n")
	sent := must(DecodeMessage(must(b.Encode(math.MaxInt))[0], Limits{}))
	wantEqual(t, must(sent.Keys("tags"))[0], `{"host": "é"}`)
	sent = must(DecodeMessage(must(b.WithStructs(b.Names()).Encode(math.MaxInt))[0], Limits{}))
	wantEqual(t, must(sent.Keys("tags.host")), []string{"é", "b", "", ""})
	wantEqual(t, must(sent.Extract(model.Features, "", "", nil)).X.RawMatrix().Data, []float64{1, 1, 2, -9, 7, 8})
	wantError(t, fmt.Errorf("%s", asText(t, "a.jsonl", sent)), `"tags":{"otstream_unread":"\"none\""`)
}

func TestObjectsPastTheLimitsStayText(t *testing.T) {
	nest := func(depth int) string { return strings.Repeat(`{"k":`, depth+1) + "1.5" + strings.Repeat("}", depth+1) }
	keys := func(n int) string {
		var lines strings.Builder
		for i := range n {
			fmt.Fprintf(&lines, `,"%d":1`, i)
		}
		return `{"k":{` + lines.String()[1:] + "}}"
	}
	for content, want := range map[string]int{nest(16): 1, nest(17): 0, keys(4096): 4096, keys(4097): 0} {
		b := readText(t, "a.jsonl", content, FileOptions{})
		wantEqual(t, len(b.Columns()), want)
		wantEqual(t, asText(t, "a.jsonl", b) == content+"\n", true)
	}
}

func TestJSONLines(t *testing.T) {
	b := readText(t, "a.jsonl", `{"id": 12345678901234567890123, "x": 1.5, "v": [1, 2.5], "y": "caf\u00e9", "more": {"k": [1.10, "}"]}}

{"v": [3, 4], "x": "2", "y": null, "id": 2}
{"id": 3, "x": NaN, "v": [5, 6]}
{"id": 4, "x": 1, "v": [5, "six"]}
{"id": 5, "x": 1, "v": [5
`, FileOptions{})
	features := must(ChooseFeatures(b.Columns(), b.Columns(), Selection{}))
	e := must(b.Extract(features, "y", "", nil))
	_, labels := e.Complete()
	wantEqual(t, labels, []string{"café", ""})
	out, rejected := doubled(e)
	wantEqual(t, asText(t, "a.jsonl", out), `{"id":12345678901234567890123,"x":3.0,"v":[2.0,5.0],"y":"caf\u00e9","more":{"k": [1.10, "}"]}}
{"id":2,"x":4.0,"v":[6.0,8.0],"y":null}
`)
	wantEqual(t, rejected.Rows(), 3)
	wantError(t, fmt.Errorf("%s", asText(t, "a.jsonl", rejected)), `{"otstream_unread":"{\"id\": 5, \"x\": 1, \"v\": [5"`)
}

func TestTextGetsTypesWhereNothingIsLost(t *testing.T) {
	wantBatch(t, readText(t, "a.csv", "n,f,ok,v,s\n9007199254740993,1,true,\"[1, 2]\",NA\nNA,2.5,FALSE,,b\n", FileOptions{}),
		col{"n", i64, `["9007199254740993", null]`}, col{"f", f64, `[1, 2.5]`}, col{"ok", arrow.FixedWidthTypes.Boolean, `[true, false]`},
		col{"v", arrow.ListOf(i64), `[[1, 2], null]`}, col{"s", text, `["NA", "b"]`})
}

func TestAnEmptyFeatureIsNamed(t *testing.T) {
	o := FileOptions{Missing: []string{"-200"}}
	source, target := readText(t, "a.csv", "a,b\n1.5,-200\n", o), readText(t, "a.csv", "a,b\n1.5,2\n", o)
	_, err := ChooseFeatures(source.Columns(), target.Columns(), Selection{Features: []string{"a", "b"}})
	wantError(t, err, `"b" is empty in the source`)
}

func TestAirQualityFilesAgree(t *testing.T) {
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" {
		t.Skip("OTSTREAM_DATA is not set")
	}
	var values [2][]float64
	for i, name := range []string{"AirQualityUCI.csv", "AirQualityUCI-resaved.csv"} {
		b := must(readAll(filepath.Join(data, "air-quality", name), FileOptions{Missing: []string{"-200"}}))[0]
		features := must(ChooseFeatures(b.Columns(), b.Columns(), Selection{Features: []string{"PT08*", "T", "RH", "AH"}}))
		values[i] = must(b.Extract(features, "", "", nil)).X.RawMatrix().Data
		wantEqual(t, []int{b.Rows(), len(b.Names()), len(values[i])}, []int{9357, 15, 8 * 8991})
	}
	wantEqual(t, values[0][:8], []float64{1360, 1046, 1056, 1692, 1268, 13.6, 48.9, 0.7578})
	wantEqual(t, values[0], values[1])
}
