package attachments

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	reminderOpen  = "<system-reminder>"
	reminderClose = "</system-reminder>"
)

// reminder renders one attachment. A clock makes it part of every request, so its own words are few.
func reminder(tag string, changes []change, added []addition) string {
	var body strings.Builder
	for _, c := range changes {
		body.WriteString("\n")
		writeChange(&body, c)
	}
	if len(added) > 0 {
		body.WriteString("\nThe system prompt has gained these rules:")
	}
	for _, a := range added {
		if a.after != "" {
			body.WriteString("\n(after the line \"" + abridged(a.after) + "\")")
		}
		body.WriteString("\n" + a.Text)
	}
	// A commit message or a skill's description must not be able to end the block.
	text := strings.ReplaceAll(body.String(), reminderClose, `<\/system-reminder>`)
	return reminderOpen + "[" + tag + "]" + text + "\n" + reminderClose
}

func writeChange(body *strings.Builder, c change) {
	f, text := c.fact, strings.Trim(c.fact.Text, "\r\n")
	switch {
	case f.Sum.IsZero():
		body.WriteString("The earlier " + f.Label + " no longer applies.")
	case c.amends():
		writeAmendment(body, c)
	case !c.was.Sum.IsZero():
		body.WriteString("Replaces the earlier " + f.Label + ":\n" + text)
	case f.Timely && !strings.Contains(f.Key, "/") && strings.ContainsAny(text, " :："):
		// A line such as "Today is …" names itself.
		body.WriteString(text)
	default:
		body.WriteString("Current " + f.Label + ":\n" + text)
	}
}

func writeAmendment(body *strings.Builder, c change) {
	now := shown(c.fact).Items
	body.WriteString("Update to the " + c.fact.Label + "; entries not named here stand.")
	heading := "\nNew, or replacing the entry of that name:"
	for _, item := range c.fact.Items {
		if c.was.Items[item.Name] != now[item.Name] {
			body.WriteString(heading + "\n" + strings.Trim(item.Text, "\r\n"))
			heading = ""
		}
	}
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(c.was.Items)), func(name string) bool { _, ok := now[name]; return ok })
	if len(gone) > 0 {
		body.WriteString("\nNo longer listed: " + strings.Join(gone, ", "))
	}
}

// abridged returns enough of a line to find it by.
func abridged(line string) string {
	const enough = 80
	if line = strings.TrimSpace(line); utf8.RuneCountInString(line) <= enough {
		return line
	}
	return string([]rune(line)[:enough]) + "…"
}
