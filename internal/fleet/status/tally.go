package status

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// recentSpan is how far back from the last row the recent ones reach, at most.
const recentSpan = time.Minute

// A Tally counts what one worker has delivered since it started. A copy never changes.
type Tally struct {
	In         int64       `json:"in"`
	Out        int64       `json:"out"`
	Rejections []Rejection `json:"rejections,omitempty"`
	Lost       Loss        `json:"lost,omitzero"`
	// Last is the time of the last delivery. Newer counts those from Turned on, and Older the half span before.
	// Only a delivery moves them on, so a stream that ends in bad rows is not forgotten.
	Last   time.Time `json:"last"`
	Turned time.Time `json:"turned"`
	Newer  Outcomes  `json:"newer,omitzero"`
	Older  Outcomes  `json:"older,omitzero"`
}

// A Loss counts the messages that retention deleted before they were mapped. Time is when the last were missed.
type Loss struct {
	Messages int64     `json:"messages"`
	Time     time.Time `json:"time"`
}

// Outcomes counts rows that were published (or, of another topic than the source, taken in) and rejected,
// and messages whose rows could not be counted. Unmapped are those of the published that had a gap, and went out as they came.
// Messages counts all of the source's. Where keys learn, Keyless counts the rows without one, and KeyRuns those and the changes of key.
type Outcomes struct {
	Published  int64 `json:"published"`
	Rejected   int64 `json:"rejected"`
	Unreadable int64 `json:"unreadable_messages"`
	Unmapped   int64 `json:"unmapped"`
	Messages   int64 `json:"messages"`
	Keyless    int64 `json:"keyless,omitempty"`
	KeyRuns    int64 `json:"key_runs,omitempty"`
}

// Plus adds each count.
func (o Outcomes) Plus(p Outcomes) Outcomes {
	return Outcomes{o.Published + p.Published, o.Rejected + p.Rejected, o.Unreadable + p.Unreadable, o.Unmapped + p.Unmapped, o.Messages + p.Messages, o.Keyless + p.Keyless, o.KeyRuns + p.KeyRuns}
}

// rejectedShare is that of the rows or, since one that cannot be read may hold many, that of the messages.
func (o Outcomes) rejectedShare() float64 {
	share := float64(o.Rejected+o.Unreadable) / float64(max(1, o.Published+o.Rejected+o.Unreadable))
	if o.Messages > 0 {
		share = max(share, float64(o.Unreadable)/float64(o.Messages))
	}
	return share
}

// A Rejection counts the dead letters of one topic and cause. Time, Origin and Text are the last one's.
type Rejection struct {
	Topic    string    `json:"topic,omitempty"`
	Cause    string    `json:"cause"`
	Rows     int64     `json:"rows"`
	Messages int64     `json:"messages"`
	Time     time.Time `json:"time"`
	Origin   string    `json:"origin"`
	Text     string    `json:"text"`
}

// Delivered counts a delivery's rows.
func (t *Tally) Delivered(now time.Time, in, out int) {
	now = now.UTC().Truncate(time.Second)
	switch age := now.Sub(t.Turned); {
	case age >= recentSpan:
		t.Older, t.Newer, t.Turned = Outcomes{}, Outcomes{}, now
	case age >= recentSpan/2:
		t.Older, t.Newer, t.Turned = t.Newer, Outcomes{}, now
	}
	t.In, t.Out, t.Newer.Published, t.Last = t.In+int64(in), t.Out+int64(out), t.Newer.Published+int64(out), now
}

// Rejected counts a dead letter of the last delivery.
func (t *Tally) Rejected(cause, origin, text string, rows int) {
	if t.Newer.Rejected += int64(rows); rows == 0 {
		t.Newer.Unreadable++
	}
	t.Rejections = withRejection(t.Rejections, Rejection{"", cause, int64(rows), 1, t.Last, origin, clipError(text)})
}

// withRejection returns a new list, the latest first.
func withRejection(all []Rejection, r Rejection) []Rejection {
	var others []Rejection
	for _, old := range all {
		if old.Cause != r.Cause || old.Topic != r.Topic {
			others = append(others, old)
			continue
		}
		if r.Rows, r.Messages = r.Rows+old.Rows, r.Messages+old.Messages; old.Time.After(r.Time) {
			r.Time, r.Origin, r.Text = old.Time, old.Origin, old.Text
		}
	}
	all = append(others, r)
	slices.SortFunc(all, func(a, b Rejection) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Rows, a.Rows)) })
	return all
}

// Rows are those of the running workers, each since it started.
type Rows struct {
	In   int64     `json:"in"`
	Out  int64     `json:"out"`
	Last time.Time `json:"last,omitzero"`
	Lost Loss      `json:"lost,omitzero"`
	// Recent counts those within a minute of the Last.
	Recent Outcomes `json:"recent"`
	// Rejected are rows, and Unreadable messages.
	Rejected   int64 `json:"rejected"`
	Unreadable int64 `json:"unreadable_messages"`
	// Rejections are of all topics, and the fields above of the source alone.
	Rejections []Rejection `json:"rejections,omitempty"`
}

func rowsOf(running []Report, source string) Rows {
	byTopic := rowsByTopic(running, source)
	rows := byTopic[source]
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		if topic == source {
			continue
		}
		for _, r := range byTopic[topic].Rejections {
			rows.Rejections = withRejection(rows.Rejections, r)
		}
	}
	return rows
}

func rowsByTopic(running []Report, source string) map[string]Rows {
	tallies, byTopic := map[string][]Tally{}, map[string]Rows{}
	for _, r := range running {
		tallies[source] = append(tallies[source], r.Tally)
		for topic, t := range r.Others {
			tallies[topic] = append(tallies[topic], t)
		}
	}
	for topic, all := range tallies {
		byTopic[topic] = sum(topic, all)
	}
	return byTopic
}

func sum(topic string, tallies []Tally) (rows Rows) {
	for _, t := range tallies {
		rows.In, rows.Out, rows.Last = rows.In+t.In, rows.Out+t.Out, later(rows.Last, t.Last)
		rows.Lost = Loss{rows.Lost.Messages + t.Lost.Messages, later(rows.Lost.Time, t.Lost.Time)}
		for _, rejection := range t.Rejections {
			rejection.Topic = topic
			rows.Rejected, rows.Unreadable = rows.Rejected+rejection.Rows, rows.Unreadable+either(rejection.Rows == 0, rejection.Messages, 0)
			rows.Rejections = withRejection(rows.Rejections, rejection)
		}
	}
	for _, t := range tallies {
		if rows.Last.Sub(t.Last) < recentSpan {
			rows.Recent = rows.Recent.Plus(t.Newer).Plus(t.Older)
		}
	}
	return rows
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
