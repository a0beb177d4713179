package dataset

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
)

func TestADrawByKeyKeepsQuietKeysWhole(t *testing.T) {
	var file strings.Builder
	file.WriteString("x,device,label\n")
	for i := range 1000 {
		device, label := fmt.Sprint("busy", i%2), ""
		if i%200 == 0 {
			device = "quiet"
		} else if i%100 == 1 {
			label = "a"
		}
		fmt.Fprintf(&file, "%d.5,%s,%s\n", i, device, label)
	}
	lay(t, "a.csv", file.String())
	table, err := Open("a.csv", codec.FileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	draw := Draw{Features: codec.Features{{Name: "x"}}, Label: "label", By: "device", NeedsKeys: true, Limit: 25}
	even, err := draw.Even(table)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := draw.ByKey(table, even)
	counts, last := map[string]int{}, 0.0
	for i, key := range rows.Keys {
		counts[key+rows.Labels[i]]++
		if x := rows.X.At(i, 0); x < last || (key == "quiet") != (int(x)%200 == 0) {
			t.Fatalf("row %v has the key %s, after row %v", x, key, last)
		}
		last = rows.X.At(i, 0)
	}
	if want := map[string]int{"quiet": 5, "busy1a": 10, "busy0": 42, "busy1": 42}; err != nil || !maps.Equal(counts, want) {
		t.Errorf("got %v and %v, want %v", counts, err, want)
	}
	if _, err := (Draw{Features: draw.Features, By: "device", NeedsKeys: true}).Even(table); err == nil || !strings.Contains(err.Error(), "too many keys") {
		t.Errorf("got %v", err)
	}
}
