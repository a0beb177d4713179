// Package codec turns messages and files into matrices and back, and stores models.
//
// Rows travel as a [Batch], from [DecodeMessage] or a file's [Reader].
// [Batch.Apply] maps one with a [Model], and an [Audit] adds columns that say
// what was done. For other uses, [Batch.Extract] lifts the
// features out as a matrix, and [Extraction.Output] puts new values back among
// the other columns. The result leaves through [Batch.Encode] or a file's [Writer].
//
// The formats are described in docs/messages.md, docs/files.md and docs/models.md.
package codec
