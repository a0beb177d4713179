// Package status says how a fleet is doing. [Of] works that out from what Kafka holds and the
// time, with no I/O, so the live page, `otstream status` and /readyz cannot disagree.
//
// What only a worker knows comes through the state topic, as deflated JSON in the payload of these keys:
//
//	key                          writer          payload
//	all/report/worker/ID         each worker     Report
//	all/report/findings          refitter        Findings
//	all/report/history/S/N/G     owner of 0      point    (slot N of the ring whose step is S seconds, for group G)
//
// Each is bounded, whatever the number of features and keys.
package status
