package evaluate

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestErrorCodesInTheResponseCountAsUnlabelled(t *testing.T) {
	var clean []string
	for i := range 40 {
		clean = append(clean, strconv.Itoa(i))
	}
	var r Report
	kept := r.withoutCodes(Side{Name: "live.csv"}, slices.Concat(clean, slices.Repeat([]string{"-9999"}, 10)))
	if !slices.Equal(kept, slices.Concat(clean, make([]string, 10))) || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "10 rows of live.csv") {
		t.Errorf("kept %q, with the warnings %q", kept, r.Warnings)
	}
}
