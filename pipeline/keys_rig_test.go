package pipeline

import (
	"fmt"
	"maps"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func byDevice(c *config.Config) {
	c.By, c.Topics.Partitions, c.Learn.Prior, c.Learn.Pull = "device", 2, "feature", 1
}

func byRecordKey(c *config.Config) {
	byDevice(c)
	c.By = "_key"
}

// devices sends the rows of devices that each have an offset of their own, and counts them.
type devices struct {
	*rig
	rows map[string]int64
}

func newDevices(r *rig) *devices {
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Key: []byte("trainer"), Value: samples.Message(r.clean(600))})
	return &devices{r, map[string]int64{}}
}

func deviceName(device int) string { return fmt.Sprint("d", device) }

// message has one device's rows, with its name both in a column and as the record's key.
func (d *devices) message(device, rows int) kafkaio.Record {
	x, ids, names := d.clean(rows), make([]int64, rows), make([]string, rows)
	for i := range rows {
		ids[i], names[i] = int64(len(d.truth)), deviceName(device)
		d.truth = append(d.truth, mat.Row(nil, i, x))
	}
	x.Apply(func(_, j int, v float64) float64 { return v + float64(20*device*(j+1)) }, x)
	d.rows[deviceName(device)] += int64(rows)
	return kafkaio.Record{Key: []byte(deviceName(device)), Value: samples.Message(x, codec.Values{Name: "id", Data: ids}, codec.Values{Name: "device", Data: names})}
}

// send gives each of some devices so many messages of 50 rows, in the partition of its number. It returns the first row's id.
func (d *devices) send(messages int, devices ...int) (first int) {
	first, records := len(d.truth), map[int][]kafkaio.Record{}
	for range messages {
		for _, device := range devices {
			p := device % d.cfg.Topics.Partitions
			records[p] = append(records[p], d.message(device, 50))
		}
	}
	for p, batch := range records {
		d.publish(d.cfg.Topics.Source, p, batch...)
	}
	return first
}

func (d *devices) stored() map[string]changelog.Digest {
	reader := changelog.NewReader(changelog.ScopeOf(d.view(), d.cfg.By), nil)
	must(cluster.ReadKeys(d.Context(), d.client, d.cfg.Topics.Keys, reader))
	return reader.Keys()
}

func (d *devices) storedRows() map[string]int64 {
	rows := map[string]int64{}
	for name, k := range d.stored() {
		rows[name] = k.Rows
	}
	return rows
}

// awaitStored waits until each key has learned as many rows as are counted for it.
func (d *devices) awaitStored() {
	d.Helper()
	d.eventually(fmt.Sprint("the stored keys have the rows ", d.rows), func() bool {
		stored := d.storedRows()
		for name, rows := range stored {
			if rows > d.rows[name] && d.rows[name] > 0 {
				d.Errorf("key %s has learned %d rows of %d", name, rows, d.rows[name])
			}
		}
		return maps.Equal(stored, d.rows)
	})
}

// requireCorrected waits for the rows from an id on, which are 20 or more off unless their keys' maps serve.
func (d *devices) requireCorrected(first int, corrected bool) {
	d.Helper()
	if miss := d.errorFrom(d.awaitRows(first), first, len(d.truth)); miss < 1.5 != corrected {
		d.Errorf("the rows from %d on are off by %.2f", first, miss)
	}
}
