package state

import (
	"bytes"
	"testing"
)

type rawPayload []byte

func (p *rawPayload) UnmarshalBinary(data []byte) error {
	*p = data
	return nil
}

func TestAGuidesSectionsAreJoinedToItsPayload(t *testing.T) {
	const fields = "fields\n\x00"
	for _, sections := range []string{"", "sections\n\xff"} {
		v, record := emptyView(), GuideKey.Record(Guide{Epoch: 1, Sections: []byte(sections)}, []byte(fields))
		if err := v.apply(record); err != nil {
			t.Fatal(err)
		}
		if got, err := Payload[rawPayload](Get(v, GuideKey)); err != nil || string(*got) != sections+fields {
			t.Errorf("the payload is %q, want %q: %v", got, sections+fields, err)
		}
		// The first release takes all that follows the first line as the guide.
		if _, payload, _ := bytes.Cut(record.Value, []byte{'\n'}); string(payload) != fields {
			t.Errorf("the record's own payload is %q", payload)
		}
	}
}
