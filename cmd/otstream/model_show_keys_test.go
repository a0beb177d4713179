package main

import (
	"strings"
	"testing"

	"github.com/otstream/otstream/internal/fleet/models"
)

func TestShowingAKeyTellsItsOwnMapAndItsCost(t *testing.T) {
	info, model, err := describeFile("../../codec/testdata/keyed-2.arrow")
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"pump-1": "a 2 -0.50 0.00 -", "pump-2": "+1.00 a", "\xff": "costs detail"} {
		shown, text := shownModel{ModelInfo: info}, new(strings.Builder)
		if shown.Key, err = models.DescribeKey(model, key); err == nil {
			err = shown.print(text, 0)
		}
		if err != nil || !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want) {
			t.Errorf("key %q: %v, and no %q in\n%s", key, err, want, text)
		}
	}
}
