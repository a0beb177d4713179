// Package codec turns messages and files into matrices and back, and stores models.
//
// Rows travel as a [Batch], from [DecodeMessage] or a file's [Reader].
// [Batch.Apply] maps one with a [Model], and an [Audit] adds columns that say
// what was done. For other uses, [Batch.Extract] lifts the
// features out as a matrix, and [Extraction.Output] puts new values back among
// the other columns. The result leaves through [Batch.Encode] or a file's [Writer].
//
// docs/messages.md describes the formats, and the columns of a model file.
//
// # Compact models
//
// From 810 features a learned linear map is written as model/3. Its file has gains in place of matrix, and after
// transport also u and v. It may have the keys of model/2. codec/testdata/diagonal-3.arrow and low-rank-3.arrow are the
// fixtures. Narrower maps keep their matrix, even if it is diagonal, so that the first release can read them.
//
// # Models with keys
//
// A model file with keys has the format model/2, so a release that would ignore the keys refuses it by name. A model with
// neither keys nor gains is model/1. model/2 adds the metadata otstream.by, and four lists in the order of the keys'
// bytes, which are absent if no key has a map.
//
//   - keys: binary: the key, spelled as text if it came from a column
//   - key_maps: binary: its map
//   - key_rows, key_moved: float64: the rows that it learned from, and how far it moved them
//
// Package internal/keyed/keymap has the layout of a key's map.
//
// A file's key has 1 to 1,024 bytes, and its keys and maps take at most 1 GiB. A map with a matrix or classes has at most
// 128 features, and at most 32 classes. codec/testdata/keyed-2.arrow is the fixture.
package codec
