package main

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// cutConnections shuts down each socket that a child process has to one of some ports, and returns their number.
func cutConnections(pid, firstPort, ports int) (cut int, _ error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, fmt.Errorf("open process %d: %w", pid, err)
	}
	defer unix.Close(process)
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, file := range files {
		number, _ := strconv.Atoi(file.Name())
		socket, err := unix.PidfdGetfd(process, number, 0)
		if err != nil {
			continue // it was closed meanwhile
		}
		peer, _ := unix.Getpeername(socket)
		if to, ok := peer.(*unix.SockaddrInet4); ok && firstPort <= to.Port && to.Port < firstPort+ports && unix.Shutdown(socket, unix.SHUT_RDWR) == nil {
			cut++
		}
		_ = unix.Close(socket)
	}
	return cut, err
}
