//go:build unix && !linux

package main

import "errors"

func cutConnections(_, _, _ int) (int, error) {
	return 0, errors.New("only on Linux can the run cut a worker's connections")
}
