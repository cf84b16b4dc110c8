package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
)

const pollInterval = time.Second

type statusCommand struct {
	*options
	*connection
	out         io.Writer
	name        string
	watch, wait bool
	timeout     time.Duration
}

func newStatus(o *options) *cobra.Command {
	s := &statusCommand{options: o}
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List services, or explain one down to its pods",
		Example: `  # Which services are not Ready?
  kubectl modelwright status -A

  # Why not?
  kubectl modelwright status flowers

  # Hold a pipeline until this generation serves
  kubectl modelwright status flowers --wait --timeout 10m`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: o.completeServices,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if s.out = command.OutOrStdout(); len(args) > 0 {
				s.name = args[0][strings.LastIndex(args[0], "/")+1:] // As `kubectl get -o name` prints it.
			}
			if s.name != "" && o.allNamespaces {
				return errors.New("a service cannot be looked up by name in all namespaces; use -n")
			}
			if s.connection, err = o.connect(); err != nil {
				return err
			}
			return s.run(command.Context())
		},
	}
	command.Flags().BoolVarP(&s.watch, "watch", "w", false, "Print again at every change, until interrupted")
	command.Flags().BoolVar(&s.wait, "wait", false, "Exit 0 once this generation is Ready and rolled out, or 1 at the timeout")
	command.Flags().DurationVar(&s.timeout, "timeout", 5*time.Minute, "How long --wait waits")
	o.addAllNamespaces(command)
	o.addOutput(command, "table", "wide", "json", "yaml")
	return command
}

func (s *statusCommand) run(ctx context.Context) error {
	deadline := time.Now().Add(s.timeout)
	var shown string
	for {
		reports, err := s.look(ctx)
		if ctx.Err() != nil && !s.wait {
			return nil
		}
		// A service that is waited for may not have been applied yet, and a cluster may hiccup.
		cause := err
		if err == nil {
			cause = unsettled(reports)
		}
		last := !s.watch && !s.wait || s.wait && (cause == nil || time.Now().After(deadline) || ctx.Err() != nil)
		if err != nil && (last || !s.wait && shown == "") {
			return err
		}
		if err == nil && (last || s.watch) {
			if shown, err = s.show(reports, shown); err != nil {
				return err
			}
		}
		switch {
		case last && s.wait && cause != nil:
			return fmt.Errorf("not Ready after %s: %w", s.timeout, cause)
		case last:
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

func (s *statusCommand) look(ctx context.Context) ([]*serviceReport, error) {
	services := s.serving.ServingV1beta1().InferenceServices(s.connection.namespace)
	if s.name != "" {
		isvc, err := services.Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		report, err := s.explain(ctx, isvc)
		return []*serviceReport{report}, err
	}
	list, err := services.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	reports := make([]*serviceReport, len(list.Items))
	for i := range list.Items {
		reports[i] = summarize(&list.Items[i])
	}
	return reports, nil
}

func unsettled(reports []*serviceReport) error {
	if len(reports) == 0 {
		return errors.New("there is no InferenceService")
	}
	for _, r := range reports {
		if !r.Settled {
			return fmt.Errorf("%s: %s: %s", r.Name, r.Reason, r.Cause)
		}
	}
	return nil
}

// show prints the reports unless they are what was shown last, and returns what they now are.
func (s *statusCommand) show(reports []*serviceReport, last string) (string, error) {
	var state bytes.Buffer
	if err := printData(&state, "json", reports); err != nil || state.String() == last {
		return last, err
	}
	var value any = reports
	if s.name != "" {
		value = reports[0]
	}
	if last != "" {
		fmt.Fprintln(s.out, map[string]string{"yaml": "---"}[s.output])
	}
	switch {
	case s.output == "json" || s.output == "yaml":
		return state.String(), printData(s.out, s.output, value)
	case s.name != "":
		reports[0].printTree(s.out)
		return state.String(), nil
	}
	return state.String(), s.printTable(reports)
}

func (s *statusCommand) printTable(reports []*serviceReport) error {
	if len(reports) == 0 {
		_, err := fmt.Fprintln(s.out, "No InferenceServices found.")
		return err
	}
	table := tabwriter.NewWriter(s.out, 0, 0, 3, ' ', 0)
	row := func(namespace string, cells []string, wide ...string) {
		if s.allNamespaces {
			fmt.Fprint(table, namespace, "\t")
		}
		if s.output == "wide" {
			cells = append(cells, wide...)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("NAMESPACE", []string{"NAME", paint(plain, "READY"), "MODE", "REASON", "URL", "AGE"}, "RUNTIME", "CAUSE")
	for _, r := range reports {
		age := duration.HumanDuration(time.Since(r.Created.Time))
		row(r.Namespace, []string{r.Name, paint(colourOf(r.Ready), r.Ready), r.Mode, r.Reason, r.URL, age}, r.Runtime, r.Cause)
	}
	return table.Flush()
}

func (o *options) completeServices(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if c, err := o.connect(); err == nil && len(args) == 0 {
		list, _ := c.Metadata.Resource(v1beta1.SchemeGroupVersion.WithResource("inferenceservices")).Namespace(c.namespace).List(command.Context(), metav1.ListOptions{})
		for _, item := range ptr.Deref(list, metav1.PartialObjectMetadataList{}).Items {
			names = append(names, item.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
