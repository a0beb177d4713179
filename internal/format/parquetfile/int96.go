package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"

	"github.com/otstream/otstream/internal/format/columnar"
)

// An INT96, which is how Spark and Hive write times, is the nanoseconds of a day and then that day's Julian number.
const (
	julianEpoch = 2440588 // 1970-01-01
	nanosPerDay = 86400e9
)

var le = binary.LittleEndian

// fromInt96 returns the time in a unit, and whether that holds it.
func fromInt96(value []byte, unit arrow.TimeUnit) (t int64, exact bool) {
	nanos, days, step := int64(le.Uint64(value)), int64(int32(le.Uint32(value[8:])))-julianEpoch, int64(unit.Multiplier())
	t = days*(nanosPerDay/step) + nanos/step
	rough := float64(days)*float64(nanosPerDay/step) + float64(nanos/step)
	const wrapped = 1 << 62 // far more than rounding
	return t, nanos%step == 0 && rough-float64(t) < wrapped && float64(t)-rough < wrapped
}

func toInt96(t int64, unit arrow.TimeUnit) (value parquet.Int96) {
	step := int64(unit.Multiplier())
	days, rest := t/(nanosPerDay/step), t%(nanosPerDay/step)
	if rest < 0 {
		days, rest = days-1, rest+nanosPerDay/step
	}
	le.PutUint64(value[:], uint64(rest*step))
	le.PutUint32(value[8:], uint32(days+julianEpoch))
	return value
}

// int96Unit reads a leaf through for the unit that holds all its times: nanoseconds, which reach
// only from 1677 to 2262, or else microseconds.
func int96Unit(reader *file.Reader, leaf int) (arrow.TimeUnit, error) {
	const batch = 4096
	units := []arrow.TimeUnit{arrow.Nanosecond, arrow.Microsecond}
	values, definitions, repetitions := make([]parquet.FixedLenByteArray, batch), make([]int16, batch), make([]int16, batch)
	for g := range reader.NumRowGroups() {
		if reader.RowGroup(g).NumRows() == 0 {
			continue
		}
		column, err := reader.RowGroup(g).Column(leaf)
		for levels := int64(1); err == nil && levels > 0 && column.HasNext(); {
			var n int
			levels, n, err = column.(*file.FixedLenByteArrayColumnChunkReader).ReadBatch(batch, values, definitions, repetitions)
			units = slices.DeleteFunc(units, func(unit arrow.TimeUnit) bool {
				return slices.ContainsFunc(values[:n], func(v parquet.FixedLenByteArray) bool {
					_, exact := fromInt96(v, unit)
					return !exact
				})
			})
		}
		if len(units) == 0 {
			err = errors.New("its INT96 times have both nanoseconds and years outside 1677 to 2262, which no timestamp holds")
		}
		if err != nil {
			return 0, fmt.Errorf("column %q: %w", reader.MetaData().Schema.Column(leaf).Path(), err)
		}
	}
	return units[0], nil
}

// int96Times converts the leaves that were read as bytes and are timestamps in the file's schema. It returns the type that a then has.
func int96Times(read *columnar.Type, a *columnar.Array, want *columnar.Type) columnar.Type {
	t := *read
	if time, ok := want.Arrow.(*arrow.TimestampType); ok && read.Arrow.ID() == arrow.FIXED_SIZE_BINARY {
		times := make([]int64, a.Len)
		for i := range times {
			times[i], _ = fromInt96(read.Value(a, i), time.Unit)
		}
		a.Values = arrow.GetBytes(times)
		return *want
	}
	if len(t.Children) == len(want.Children) {
		t.Children = slices.Clone(t.Children)
		for i := range t.Children {
			t.Children[i] = int96Times(&read.Children[i], &a.Children[i], &want.Children[i])
		}
	}
	return t
}
