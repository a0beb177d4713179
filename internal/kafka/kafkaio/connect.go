package kafkaio

import (
	"context"
	"crypto/tls"
	"net"
)

// connect opens a connection, with TLS and SASL as set. It ends when the client is closed.
func (c *Client) connect(ctx context.Context, network, address string) (net.Conn, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn, err := newSocket(tcp.(*net.TCPConn))
	owned := ownedConn{conn, context.AfterFunc(c.open, func() { _ = tcp.Close() })}
	conn = owned
	if c.tls != nil {
		config := c.tls.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address)
		conn = tls.Client(conn, config)
	}
	if err == nil && c.sasl != nil {
		conn, err = c.sasl.authenticate(ctx, conn)
	}
	if err != nil {
		_ = owned.Close()
		return nil, err
	}
	return conn, nil
}

// An ownedConn is a connection that its client will close, unless it is closed first.
type ownedConn struct {
	net.Conn
	release func() bool
}

func (c ownedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
