package pipeline

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func inJSON(c *config.Config) { c.Messages.Format = "json" }

// sendEvents publishes 300 events, with a reading in place of each # and a rising Unix time in place of @.
func (r *rig) sendEvents(topic string, partition int, event string) {
	records := make([]kafkaio.Record, 300)
	for i := range records {
		value := strings.ReplaceAll(event, "@", fmt.Sprintf("%d.5", 1_700_000_000+i))
		for strings.Contains(value, "#") {
			value = strings.Replace(value, "#", fmt.Sprintf("%.3f", math.Abs(r.random.NormFloat64())), 1)
		}
		records[i].Value = []byte(value)
	}
	r.publish(topic, partition, records...)
}

func (r *rig) sendValue(topic, value string) {
	r.publish(topic, 0, kafkaio.Record{Value: []byte(value)})
}

func (r *rig) expectFeatures(want string) {
	r.Helper()
	r.awaitLog("chose the features", 1)
	if got := fmt.Sprint(r.logs.FilterMessage("chose the features").All()[0].ContextMap()["features"]); got != want {
		r.Fatalf("the features are %s, and not %s", got, want)
	}
}

func TestTimesAndNestedFieldsOfEventsAreLeftOutAndNamed(t *testing.T) {
	r := newRig(t, inJSON, onePartition)
	// Only the source's t rises, which no one of its messages shows.
	r.sendEvents(r.cfg.Topics.Target, 0, `{"ts":@,"t":#,"gps":{"lat":#},"temp":#}`)
	r.sendEvents(r.cfg.Topics.Source, 0, `{"ts":@,"t":@,"gps":{"lat":#},"temp":#}`)
	r.start()
	r.expectFeatures("temp")
	r.awaitLog("ts, t: it looks like a time", 1)
	r.awaitLog("gps.lat: it is nested", 1)
}

func TestOneOddEventDoesNotDecideTheFeatures(t *testing.T) {
	const usual = `{"temp":#,"v":[#,#,#],"note":"a"}`
	for name, odd := range map[string]string{
		"text":         `{"temp":"ERR","v":"ERR","note":1.5}`,
		"short vector": `{"temp":[1.5],"v":[1.5,2.5]}`,
		"in an array":  `[{"temp":1e400,"v":[1.5]},{"temp":"ERR","v":[1.5,2.5,3.5]},{"temp":18446744073709551617123}]`,
	} {
		for partitions := 1; partitions <= 2; partitions++ {
			t.Run(fmt.Sprint(name, partitions), func(t *testing.T) {
				r := newRig(t, inJSON, func(c *config.Config) { c.Topics.Partitions = partitions })
				r.sendValue(r.cfg.Topics.Target, odd)
				r.sendEvents(r.cfg.Topics.Target, 0, usual)
				r.sendValue(r.cfg.Topics.Source, odd)
				r.sendEvents(r.cfg.Topics.Source, partitions-1, usual)
				r.start()
				r.expectFeatures("temp, v (3 values)")
				r.eventually("both are dead", func() bool { return len(r.read(r.cfg.Topics.Dead)) == 2 })
			})
		}
	}
}

func TestAFleetSaysWhyItsTargetGivesNoColumns(t *testing.T) {
	for format, want := range map[string]string{"arrow": "set messages.format to json", "json": "temp"} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.Messages.Format = format })
			r.sendValue(r.cfg.Topics.Target, `{"temp":"1.5"}`)
			r.start()
			r.eventually("a warning says "+want, func() bool {
				return strings.Contains(fmt.Sprint(r.logs.FilterMessageSnippet("the target has no").All()), want)
			})
		})
	}
}

func TestASourceWithoutNumbersIsNotBlamedOnTheTarget(t *testing.T) {
	r := newRig(t, inJSON, onePartition)
	r.sendEvents(r.cfg.Topics.Target, 0, `{"temp":#}`)
	r.sendEvents(r.cfg.Topics.Source, 0, `{"temp":"#","metrics":[{"rh":#}]}`)
	if err := fmt.Sprint(Run(t.Context(), r.cfg, r.log)); !strings.Contains(err, "in the source, temp, metrics") || strings.Contains(err, "reset") {
		t.Error(err)
	}
}
