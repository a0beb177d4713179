// Package floatpages reads and writes the pages of Parquet columns of floats,
// and of lists of floats.
//
// Such columns are nearly all of a backfill's bytes. The Arrow library handles
// their levels value by value and copies each page several times; here levels
// go by runs, and values move between a page and its array in one copy.
//
// The layouts are those of parquet.thrift and Encodings.md in apache/parquet-format.
package floatpages

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// Column is the shape of a column that this package handles.
type Column struct {
	size int // of a float, in bytes
	list bool
	// A value's definition level is present, and a null float's is slot if floats
	// can be null. Under that come an empty list and then a null one.
	present, slot int
}

// Describe returns the shape of a field that is stored as the given leaf, and
// false if this package does not handle it.
func Describe(field arrow.Field, leaf *schema.Column) (c Column, ok bool) {
	repetitions := 0
	if list, isList := field.Type.(*arrow.ListType); isList {
		c.list, c.slot, repetitions = true, 1, 1
		if field.Nullable {
			c.slot++
		}
		field = list.ElemField()
	}
	if c.present = c.slot; leaf.SchemaNode().RepetitionType() == parquet.Repetitions.Optional {
		c.present++
	}
	switch id, stored := field.Type.ID(), leaf.PhysicalType(); {
	case id == arrow.FLOAT64 && stored == parquet.Types.Double:
		c.size = 8
	case id == arrow.FLOAT32 && stored == parquet.Types.Float:
		c.size = 4
	}
	return c, c.size > 0 && int(leaf.MaxDefinitionLevel()) == c.present && int(leaf.MaxRepetitionLevel()) == repetitions
}
