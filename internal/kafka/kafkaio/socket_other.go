//go:build !linux || stdsockets

package kafkaio

import "net"

func newSocket(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
