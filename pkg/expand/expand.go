// Package expand runs the Go templates that users write, in bounded time and space.
package expand

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
)

// limit caps a template's text, its result and every value computed on the way.
const limit = 64 << 10

var (
	errTooLong = fmt.Errorf("longer than the limit of %d KiB", limit>>10)
	errLoops   = errors.New("range, template and define are not supported")

	// A few characters of padding or of repeated arguments can ask for gigabytes.
	greedyFormat = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*)|(?s:%.*){33}`)

	boundedBuiltins = template.FuncMap{
		"html":     bounded(template.HTMLEscaper),
		"js":       bounded(template.JSEscaper),
		"urlquery": bounded(template.URLQueryEscaper),
		"print":    bounded(fmt.Sprint),
		"println":  bounded(fmt.Sprintln),
		"printf": func(format string, args ...any) (string, error) {
			if greedyFormat.MatchString(format) {
				return "", errTooLong
			}
			return bounded(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
		},
	}
)

// Template is a parsed template without loops. It is safe for concurrent use.
type Template struct {
	parsed *template.Template
}

// Parse compiles text; name appears in its errors.
func Parse(name, text string) (*Template, error) {
	if len(text) > limit {
		return nil, fmt.Errorf("%s: the template is %w", name, errTooLong)
	}
	parsed, err := template.New("").Option("missingkey=zero").Funcs(boundedBuiltins).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(parsed.Templates()) > 1 || loops(parsed.Root) {
		return nil, fmt.Errorf("%s: %w", name, errLoops)
	}
	return &Template{parsed}, nil
}

// Execute fills the template in from data. What it inserts is never expanded again.
func (t *Template) Execute(data any) (string, error) {
	var out cappedWriter
	if err := t.parsed.Execute(&out, data); err != nil {
		return "", err
	}
	return out.text.String(), nil
}

func loops(list *parse.ListNode) bool {
	if list == nil {
		return false
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.RangeNode, *parse.TemplateNode:
			return true
		case *parse.IfNode:
			if loops(node.List) || loops(node.ElseList) {
				return true
			}
		case *parse.WithNode:
			if loops(node.List) || loops(node.ElseList) {
				return true
			}
		}
	}
	return false
}

func bounded(builtin func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		size := 0
		for _, arg := range args {
			if size += len(fmt.Sprint(arg)); size > limit {
				return "", errTooLong
			}
		}
		return builtin(args...), nil
	}
}

type cappedWriter struct {
	text strings.Builder
}

func (w *cappedWriter) Write(p []byte) (int, error) {
	if w.text.Len()+len(p) > limit {
		return 0, fmt.Errorf("the result is %w", errTooLong)
	}
	return w.text.Write(p)
}
