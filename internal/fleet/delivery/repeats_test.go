package delivery

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func TestRepeatsAgreeWithASetOfAllThatWasSeen(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	seen, plain := Repeats{}, map[string]bool{}
	for range 2000 {
		offset := random.IntN(300)
		origin, parts := fmt.Sprintf("a/b/%d/%d", random.IntN(2), offset), 1+offset%3
		for part := range 1 + random.IntN(parts) { // a crash may cut it short
			record := kafkaio.Record{Headers: []kafkaio.Header{{Key: HeaderOrigin, Value: []byte(origin)}}}
			if parts > 1 {
				record.Headers = append(record.Headers, kafkaio.Header{Key: HeaderPart, Value: fmt.Appendf(nil, "%d/%d", part+1, parts)})
			}
			key := fmt.Sprint(origin, " ", part)
			if seen.Repeated(record) != plain[key] {
				t.Fatalf("%s: want %v", key, plain[key])
			}
			plain[key] = true
		}
	}
	runs := seen["a/b/0"].runs
	for i := 1; i < len(runs); i++ {
		if runs[i-1].To >= runs[i].From {
			t.Errorf("the runs %v and %v are not joined", runs[i-1], runs[i])
		}
	}
}
