package minibatch

import (
	"strings"
	"testing"
)

func TestAStoredSentenceHasOneCode(t *testing.T) {
	for code := noReason + 1; code <= reasonStartedFromLabels; code++ {
		words, _, _ := strings.Cut(sentences[code], "%")
		for other, sentence := range sentences {
			if other != code && strings.HasPrefix(sentence, words) {
				t.Errorf("%q could be taken for %q", sentence, sentences[code])
			}
		}
	}
	for sentence, want := range map[string]reasonCode{
		"no difference between source and target is significant":             reasonNoDrift,
		"it puts 97% of the labelled rows in their class, and the prior 40%": reasonLabelsAgree,
		"a rule of a later release":                                          noReason,
	} {
		if got := parseReason(sentence); got != (reason{want, sentence}) {
			t.Errorf("%q is read as %+v", sentence, got)
		}
	}
}
