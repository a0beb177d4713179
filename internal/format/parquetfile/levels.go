package parquetfile

import (
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
)

// levels place the values of one node in their rows, as in Melnik et al., "Dremel" (2010).
// There is an entry for each value, and for each null or empty list above it.
type levels struct {
	definitions, repetitions []int16
	slots                    []int32 // in the node's array, or -1 under a null or empty list
	// An entry holds a value if its definition level is this one.
	definition, repetition int16
}

func rowLevels(rows int) levels {
	l := levels{definitions: make([]int16, rows), repetitions: make([]int16, rows), slots: make([]int32, rows)}
	for i := range l.slots {
		l.slots[i] = int32(i)
	}
	return l
}

// shred calls write for each leaf under a node, in order, with an array that has a value for each slot of its levels.
func shred(node schema.Node, t *columnar.Type, a *columnar.Array, l levels, write func(*columnar.Type, *columnar.Array, levels) error) error {
	optional := node.RepetitionType() == parquet.Repetitions.Optional
	for i, slot := range l.slots {
		switch {
		case l.definitions[i] < l.definition:
		case a.IsNull(int(slot)) && !optional:
			return errors.New("it has nulls where its type declares none")
		case !a.IsNull(int(slot)) && optional:
			l.definitions[i]++
		}
	}
	if optional {
		l.definition++
	}
	group, isGroup := node.(*schema.GroupNode)
	switch {
	case !isGroup:
		if l.repetition == 0 {
			return write(t, a, l)
		}
		values, err := t.Take(a, l.slots)
		if err != nil {
			return err
		}
		return write(t, &values, l)
	case t.Layout == columnar.Struct:
		for i := range t.Children {
			own := l
			own.definitions = slices.Clone(l.definitions)
			if err := shred(group.Field(i), &t.Children[i], &a.Children[i], own, write); err != nil {
				return err
			}
		}
		return nil
	}
	element := group.Field(0) // of a map, whose entries are structs
	if group.LogicalType().Equals(schema.NewListLogicalType()) {
		element = element.(*schema.GroupNode).Field(0)
	}
	return shred(element, &t.Children[0], &a.Children[0], l.ofElements(t, a), write)
}

// ofElements returns the levels of a list's elements.
func (l levels) ofElements(t *columnar.Type, a *columnar.Array) levels {
	room := len(l.slots) + a.Children[0].Len
	out := levels{make([]int16, 0, room), make([]int16, 0, room), make([]int32, 0, room), l.definition + 1, l.repetition + 1}
	add := func(definition, repetition int16, slot int) {
		out.definitions, out.repetitions, out.slots = append(out.definitions, definition), append(out.repetitions, repetition), append(out.slots, int32(slot))
	}
	for i, slot := range l.slots {
		from, to := 0, 0
		if l.definitions[i] == l.definition {
			from, to = t.Range(a, int(slot))
		}
		if from == to {
			add(l.definitions[i], l.repetitions[i], -1)
			continue
		}
		add(out.definition, l.repetitions[i], from)
		for k := from + 1; k < to; k++ {
			add(out.definition, out.repetition, k)
		}
	}
	return out
}
