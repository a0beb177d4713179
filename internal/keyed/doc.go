// Package keyed learns a map for each key, such as a device, from that key's rows in
// their order. It has no I/O and no clock. docs/keys.md gives the method and its reasons.
package keyed
