package ledger_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
	"github.com/thermos-proxy/thermos/internal/wire"
)

const (
	longID   = "toolu_0123456789abcdef"
	greeting = "Hello there, and welcome to the shop!"
	ttl      = 5 * time.Minute
)

func user(text string) string { return `{"role":"user","content":"` + text + `"}` }

func assistant(text string) string { return `{"role":"assistant","content":"` + text + `"}` }

func calling(id string) string {
	return `{"role":"assistant","content":[{"type":"tool_use","id":"` + id + `","name":"look_at_the_folder","input":{}}]}`
}

func saying(text string, interrupted bool) ledger.Relayed {
	return ledger.Relayed{Said: func() ([]byte, []conv.ToolCall) { return []byte(text), nil }, Interrupted: interrupted}
}

// client asks a new Ledger each time, so that it has only the store to go by.
type client struct {
	t         *testing.T
	store     store.Store
	key, head string
	now       time.Time
}

func newClient(t *testing.T) *client {
	t.Helper()
	s, err := store.Memory()
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return &client{t, s, "key", "head", time.Date(2027, time.January, 4, 9, 0, 0, 0, time.UTC)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *client) recall(messages ...string) *ledger.Thread {
	parser := wire.NewParser(1 << 20)
	r, err := parser.Parse(conv.Messages, []byte(`{"system":"Rules.","tools":[{"name":"b"},{"name":"a"}],"messages":[`+strings.Join(messages, ",")+`]}`))
	must(c.t, err)
	l := ledger.New(c.store, parser)
	thread, err := l.Recall(c.t.Context(), ledger.Query{View: &r.View, Credential: l.Credential(c.key), Steady: conv.SumText(c.head), Now: c.now, TTL: ttl})
	must(c.t, err)
	return thread
}

// record adds a turn with one attachment.
func (c *client) record(thread *ledger.Thread, attachment string) error {
	d := ledger.Decision{
		Head:  &conv.Head{Tools: thread.View.Tools, System: thread.View.System, Form: conv.ToolSet(thread.View.Tools)},
		Edits: []*conv.Edit{{Kind: conv.Inline, Text: attachment}},
	}
	records, err := thread.Fix(&d)
	must(c.t, err)
	return thread.Record(c.t.Context(), d, records)
}

func (c *client) exchange(attachment string, reply ledger.Relayed, messages ...string) *ledger.Thread {
	thread := c.recall(messages...)
	must(c.t, c.record(thread, attachment))
	must(c.t, thread.Prove(c.t.Context(), reply))
	return thread
}

func attachments(thread *ledger.Thread) string {
	var texts []string
	for _, turn := range thread.Turns {
		for _, e := range turn.Edits {
			texts = append(texts, e.Block.Text())
		}
	}
	return strings.Join(texts, " ")
}

func TestARequestContinuesATurnOnlyByProof(t *testing.T) {
	byID := func(id string) ledger.Relayed { return ledger.Relayed{IDs: []string{id}} }
	for name, c := range map[string]struct {
		relayed         ledger.Relayed
		opening, kept   string
		key, head, want string
	}{
		"id":                         {byID(longID), "hi", calling(longID), "key", "head", "first"},
		"id, edited history":         {byID(longID), "bye", calling(longID), "key", "head", "first"},
		"id, other head":             {byID(longID), "hi", calling(longID), "key", "other", "first"},
		"id, other key":              {byID(longID), "hi", calling(longID), "other", "head", "first"},
		"id, other key and head":     {byID(longID), "hi", calling(longID), "other", "other", ""},
		"other id":                   {byID(longID), "hi", calling(longID + "0"), "key", "head", ""},
		"numbered id":                {byID("call_0"), "hi", calling("call_0"), "key", "other", ""},
		"id made of a name":          {byID("functions.look_at_the_folder:0"), "hi", calling("functions.look_at_the_folder:0"), "key", "other", ""},
		"text":                       {saying(greeting+"\n", false), "hi", assistant(greeting), "key", "head", "first"},
		"text, other history":        {saying(greeting, false), "bye", assistant(greeting), "key", "head", ""},
		"text, other key":            {saying(greeting, false), "hi", assistant(greeting), "other", "head", ""},
		"text, other head":           {saying(greeting, false), "hi", assistant(greeting), "key", "other", ""},
		"part of a whole text":       {saying(greeting, false), "hi", assistant(greeting[:24]), "key", "head", ""},
		"part of an interrupted one": {saying(greeting, true), "hi", assistant(greeting[:24]), "key", "head", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient(t)
			client.exchange("first", c.relayed, user("hi"))
			client.key, client.head = c.key, c.head
			if got := attachments(client.recall(user(c.opening), c.kept, user("more"))); got != c.want {
				t.Errorf("recalled %q, want %q", got, c.want)
			}
		})
	}
}

func TestForksAndUnansweredRequestsKeepTheirOwnEdits(t *testing.T) {
	c := newClient(t)
	c.exchange("trunk", saying("one", false), user("hi"))
	c.exchange("left", saying("two", false), user("hi"), assistant("one"), user("left"))
	c.exchange("failed", ledger.Relayed{}, user("hi"), assistant("one"), user("right"))
	for want, rest := range map[string][]string{
		"trunk left":   {user("left"), assistant("two"), user("on")},
		"trunk failed": {user("right"), user("are you there?")},
		"trunk":        {user("a third way")},
	} {
		if got := attachments(c.recall(slices.Concat([]string{user("hi"), assistant("one")}, rest)...)); got != want {
			t.Errorf("recalled %q, want %q", got, want)
		}
	}
}

func TestTheLoserOfARaceBuildsOnTheWinner(t *testing.T) {
	c := newClient(t)
	c.exchange("first", saying("one", false), user("hi"))
	history := []string{user("hi"), assistant("one"), user("more")}
	winner, loser := c.recall(history...), c.recall(history...)
	must(t, c.record(winner, "won"))
	if err := c.record(loser, "lost"); !errors.Is(err, ledger.ErrRaced) {
		t.Fatalf("the second record gave %v", err)
	}
	must(t, c.record(loser, "again"))
	if got := attachments(loser); got != "first won again" {
		t.Errorf("the loser has %q", got)
	}
}

func TestProofsMoveOnToAnAmendment(t *testing.T) {
	c := newClient(t)
	thread := c.exchange("first", ledger.Relayed{IDs: []string{longID}}, user("hi"))
	must(t, thread.Amend(t.Context(), true, &conv.Edit{Kind: conv.Inline, Text: "amended"}))
	next := c.exchange("second", ledger.Relayed{}, user("hi"), calling(longID), user("more"))
	if got := attachments(next); got != "first amended second" || !next.Newest().DropBlock || next.Newest().Follows != thread.Turns[0].ID {
		t.Errorf("recalled %q, ending in %+v", got, next.Newest())
	}
}

func TestAProofIsFoundBehindManyRepliesThatWereNotRelayed(t *testing.T) {
	c := newClient(t)
	c.exchange("first", ledger.Relayed{IDs: []string{longID}}, user("hi"))
	history := []string{user("hi"), calling(longID), user("more")}
	for i := range 24 {
		history = append(history, calling(fmt.Sprint(longID, i)), user("more"))
	}
	if got := attachments(c.recall(history...)); got != "first" {
		t.Errorf("recalled %q", got)
	}
	_, err := c.store.Forget(t.Context(), store.Filter{})
	must(t, err)
	if got := attachments(c.recall(history...)); got != "" {
		t.Errorf("recalled %q after forgetting", got)
	}
}

func TestGrowthTellsReuseFromExpiryAndEdits(t *testing.T) {
	for name, c := range map[string]struct {
		kept      []string
		pause     time.Duration
		temporary int
		reuse     uint8
	}{
		"appended":   {[]string{user("hi"), user("tail")}, time.Minute, 0, 1},
		"expired":    {[]string{user("hi"), user("tail")}, ttl, 0, 0},
		"taken back": {[]string{user("hi")}, time.Minute, 1, 1},
		"edited":     {[]string{user("bye"), user("tail")}, time.Minute, 0, 0},
	} {
		client := newClient(t)
		client.exchange("first", ledger.Relayed{IDs: []string{longID}}, user("hi"), user("tail"))
		client.now = client.now.Add(c.pause)
		if got := client.recall(append(c.kept, calling(longID), user("more"))...).Growth; got.Temporary != c.temporary || got.Reuse != c.reuse {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAFormOfToolsIsSharedOnlyWhileWarmAndUnderOneCredential(t *testing.T) {
	c := newClient(t)
	set := conv.ToolSet(c.exchange("first", ledger.Relayed{}, user("hi")).View.Tools)
	form := func() []*conv.Tool { return c.recall(user("bye")).WarmForm(t.Context(), set, ttl) }
	if tools := form(); len(tools) != 2 || tools[0].Name != "b" {
		t.Errorf("the warm form is %v", tools)
	}
	if c.key = "other"; form() != nil {
		t.Error("another credential got the form")
	}
	if c.key, c.now = "key", c.now.Add(2*ttl); form() != nil {
		t.Error("a cold form was shared")
	}
}
