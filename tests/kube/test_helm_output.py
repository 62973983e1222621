"""What the sweeper makes of Helm's output."""

from sweeper.kube.helm import failure_in, skipped_in


def test_the_error_comes_before_warnings_and_without_the_debug_log():
    errors = (
        'level=DEBUG msg="getting release history" name=web\n'
        'level=WARN msg="failed to update release" name=web\n'
        "Error: 1 error occurred:\n\t* job farewell failed\n\n"
        "helm.go:92: 2027-01-31 [debug] 1 error occurred:\nmain.main\n"
    )
    expected = 'Error: 1 error occurred: * job farewell failed; level=WARN msg="failed to update release" name=web'
    assert failure_in(errors, 1) == expected


def test_a_helm_that_ends_without_an_error_line_is_still_explained():
    assert failure_in("panic: out of memory\n", 2) == "helm ended with code 2; panic: out of memory"


def test_objects_that_helm_skipped_are_told_from_those_that_the_chart_keeps():
    kept = "These resources were kept due to the resource policy:\n[ConfigMap] kept\n\n"
    skipped = (
        "1 resource(s) were not deleted because they are not owned by this release:\n[ClusterRole] shop:view\n\n"
        "1 resource(s) were not deleted because their ownership could not be verified:\n[Secret] db: forbidden: no\n\n"
    )
    assert skipped_in(f'{kept}{skipped}release "web" uninstalled\n') == ["ClusterRole shop:view", "Secret db"]
    assert skipped_in(kept) == []
