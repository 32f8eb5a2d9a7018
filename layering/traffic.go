package layering

import (
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/memo"
)

// Traffic learns whether what first requests write is ever read. A later
// request has its own conversation to go by. It is safe for concurrent use;
// a race loses one observation, which only delays what is learnt.
type Traffic struct {
	prefixes *memo.Cache[conv.Hash, sighting]
	kinds    *memo.Cache[conv.Hash, odds]
}

const trafficBudget = 4 << 20

// NewTraffic returns a Traffic that has seen nothing.
func NewTraffic() *Traffic {
	return &Traffic{memo.New[conv.Hash, sighting](trafficBudget), memo.New[conv.Hash, odds](trafficBudget)}
}

// sighting is when a prefix was last sent, and a bit for each recent time that it came back before expiring.
type sighting struct {
	at     time.Time
	inTime uint8
}

// odds counts, with old counts fading, the conversations begun and those that went on in time.
type odds struct{ begun, continued float64 }

const (
	// breakEven is the chance of a read at which a write pays: it costs a quarter more, and a read saves nine tenths.
	breakEven = 0.25 / 0.9
	fade      = 0.95
	// recent masks the last three requests in a history of bits.
	recent = 0b111
)

// Request is what Traffic needs to know of one request.
type Request struct {
	*conv.Situation
	// Scope stands for the credential.
	Scope conv.Hash
	Now   time.Time
	// Turn counts the requests of the conversation before this one, up to two.
	Turn int
	// Reuse has a bit for each recent request, this one lowest, that extended the one before it in time.
	Reuse uint8
}

// Observe notes a request and says what to expect of it. Call it once per request.
func (t *Traffic) Observe(r Request) Outlook {
	scope := r.Scope.Then(conv.SumText(r.Model))
	asked := map[conv.Hash]bool{}
	o := Outlook{Continues: r.Reuse&recent != 0, Repeats: func(key conv.Hash) bool {
		repeats, ok := asked[key]
		if !ok {
			repeats = t.sight(scope.Then(key), r.Now, r.Abilities.TTL)
			asked[key] = repeats
		}
		return repeats
	}}
	switch kinds := r.kinds(); {
	case r.Turn == 0:
		o.Continues = t.expects(kinds, r.isAgent())
	case r.Turn == 1 && r.Reuse&1 != 0:
		t.count(kinds, func(o odds) odds { return odds{o.begun, o.continued + 1} })
	}
	return o
}

// Answered notes that a request has had its reply. Only from then can it fail to be continued.
func (t *Traffic) Answered(r Request) {
	if r.Turn == 0 {
		t.count(r.kinds(), func(o odds) odds { return odds{o.begun*fade + 1, o.continued * fade} })
	}
}

// isAgent reports whether the model may call tools, and so will probably be asked again.
func (r Request) isAgent() bool { return len(r.Tools) > 0 && !r.Forced }

// kinds are the keys of the traffic that a request belongs to: its own app's, then all like it.
func (r Request) kinds() [2]conv.Hash {
	scope := r.Scope.Then(conv.SumText(r.Model))
	if r.isAgent() {
		return [...]conv.Hash{scope.Then(r.Brief.ToolSet), scope.Then(conv.Hash{1})}
	}
	return [...]conv.Hash{scope.Then(r.Head.RulesSum), scope}
}

func (t *Traffic) count(kinds [2]conv.Hash, update func(odds) odds) {
	for _, key := range kinds {
		counts, _ := t.kinds.Get(key)
		t.kinds.Put(key, update(counts), 0)
	}
}

// expects reports whether a first request of one kind is likely to be continued.
func (t *Traffic) expects(kinds [2]conv.Hash, agent bool) bool {
	counts, _ := t.kinds.Get(kinds[0])
	if counts.begun == 0 {
		counts, _ = t.kinds.Get(kinds[1])
	}
	// An agent starts with the benefit of the doubt, which two requests that lead nowhere use up.
	hope := 0.0
	if agent {
		hope = 0.5
	}
	return counts.continued+hope > breakEven*(counts.begun+hope)
}

func (t *Traffic) sight(key conv.Hash, now time.Time, ttl time.Duration) bool {
	s, ok := t.prefixes.Get(key)
	if s.inTime <<= 1; ok && now.Sub(s.at) < ttl {
		s.inTime |= 1
	}
	s.at = now
	t.prefixes.Put(key, s, 0)
	return s.inTime&0b11 != 0
}
