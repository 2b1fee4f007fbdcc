// Package proxy stands between a Kafka client and its brokers, so that a test can lose, hold or
// damage one chosen request. It works alike on every broker that speaks plain text.
package proxy

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Fate is what becomes of a request.
type Fate int

const (
	// Deliver sends the request on, and its reply back.
	Deliver Fate = iota
	// LoseRequest cuts the connection before the broker sees the request.
	LoseRequest
	// LoseReply cuts the connection after the broker has carried out the request.
	LoseReply
	// Damage changes a byte of a Produce request's first batch, so the broker refuses that batch alone.
	Damage
	// Obscure replaces the result of an EndTxn request with UNKNOWN_SERVER_ERROR.
	Obscure
)

// A Rule decides a request's fate. While it blocks, the request and those behind it on its
// connection are held. It may be called concurrently.
type Rule func(request kmsg.Request) Fate

type installed struct {
	key  kmsg.Key
	rule Rule
}

// A Proxy listens on loopback, on one port for each broker, and gives out those ports as the
// brokers' addresses.
type Proxy struct {
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	seeds  []string

	mu     sync.Mutex
	fronts map[string]*net.TCPAddr // by broker's address
	links  map[*link]struct{}
	rules  []*installed
}

// Start returns a proxy in front of the cluster that has these brokers.
func Start(brokers []string) (*Proxy, error) {
	p := &Proxy{fronts: map[string]*net.TCPAddr{}, links: map[*link]struct{}{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for _, broker := range brokers {
		front, err := p.front(broker)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.seeds = append(p.seeds, front.String())
	}
	return p, nil
}

// Brokers returns the addresses to give to the client.
func (p *Proxy) Brokers() []string { return p.seeds }

// Intercept applies a rule to every request of one kind, until remove is called.
func (p *Proxy) Intercept(key kmsg.Key, rule Rule) (remove func()) {
	entry := &installed{key, rule}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, entry)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(e *installed) bool { return e == entry })
	}
}

// Hold keeps back every request of one kind, until release is called.
func (p *Proxy) Hold(key kmsg.Key) (release func()) {
	held, cancel := context.WithCancel(p.ctx)
	remove := p.Intercept(key, func(kmsg.Request) Fate {
		<-held.Done()
		return Deliver
	})
	return func() {
		remove()
		cancel()
	}
}

// Cut closes every connection. New ones are accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Close ends all listeners and connections.
func (p *Proxy) Close() {
	p.cancel()
	p.tasks.Wait()
}

// ruleFor returns the newest rule for a kind of request, or nil.
func (p *Proxy) ruleFor(key kmsg.Key) Rule {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range slices.Backward(p.rules) {
		if entry.key == key {
			return entry.rule
		}
	}
	return nil
}

// front returns the address that stands for a broker, and listens there from its first use.
func (p *Proxy) front(broker string) (*net.TCPAddr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if front, ok := p.fronts[broker]; ok {
		return front, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	p.tasks.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.tasks.Go(func() { p.serve(client, broker) })
		}
	})
	p.fronts[broker] = listener.Addr().(*net.TCPAddr)
	return p.fronts[broker], nil
}

func (p *Proxy) serve(client net.Conn, address string) {
	broker, err := new(net.Dialer).DialContext(p.ctx, "tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{proxy: p, client: client, broker: broker}
	defer context.AfterFunc(p.ctx, l.cut)()
	p.mu.Lock()
	p.links[l] = struct{}{}
	p.mu.Unlock()

	p.tasks.Go(l.relayRequests)
	l.relayReplies()

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}
