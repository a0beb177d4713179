package protocol

const (
	// TransactionBytes are fetched at once if each commit is a transaction, which costs the brokers about as
	// much as a megabyte of records. A delivery may be twice that, as it may be twice a usual fetch.
	TransactionBytes = 8 << 20
	// firstTransactionBytes take under a second at a quota of 100 KB/s.
	firstTransactionBytes = 64 << 10
	// A transaction is to take between these, which is far from the minute after which it is aborted.
	quickTransaction, slowTransaction = Second, 4 * Second
)

// A deliverySize bounds the input between two commits. A transaction that times out is
// done again from its start, so its size starts small, and follows the time that it takes.
type deliverySize struct {
	bytes int
	// last times the delivery until the next step. full says that it had as many bytes as it may.
	last timer
	full bool
}

// step takes in the time at which the last step's actions are done.
func (d *deliverySize) step(now Millis) {
	if d.last.reached(slowTransaction, now) {
		d.bytes /= 4
	} else if d.full && d.last.within(quickTransaction, now) {
		d.bytes *= 2
	}
	d.bytes, d.last = min(max(d.bytes, firstTransactionBytes), 2*TransactionBytes), timer{}
}

// take removes the next delivery from a queue, of up to n messages.
func (d *deliverySize) take(s Settings, q *queue, n int, now Millis) []Message {
	messages, bytes := q.take(n, d.most(s)), 0
	for _, m := range messages {
		_, size := m.Size()
		bytes += size
	}
	d.last, d.full = startedAt(now), bytes >= d.bytes
	return messages
}

func (d *deliverySize) most(s Settings) int {
	if s.ExactlyOnce {
		return d.bytes
	}
	return DeliveryBytes
}
