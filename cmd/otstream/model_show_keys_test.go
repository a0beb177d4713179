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

func TestAKeyIsTakenAsItIsPrinted(t *testing.T) {
	for _, key := range []string{"pump-1", "\xff\x00", "a\tb", `"quoted"`, `"`, "'a'", "`a`"} {
		if got := parseKey(printableKey(key)); got != key {
			t.Errorf("%q comes back as %q", key, got)
		}
		if got := (shownModel{Key: &models.KeyInfo{Key: key}}).forJSON().Key.Key; parseKey(strings.ToValidUTF8(got, "?")) != key {
			t.Errorf("%q is %q in JSON", key, got)
		}
	}
}
