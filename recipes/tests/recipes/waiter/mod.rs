//! The wait loop, by scripts. Each line is something that happens, and all that the waiters then do.
//!
//! A call is named for its session and its copy, so `b1` and `b2` are one request that was sent twice. What a waiter
//! submits is applied only at `apply`, as if its member were far behind. Hold 1 is the first request of a session.

mod stage;

use self::stage::run;

#[test]
fn a_hand_off_needs_no_write_on_a_stream() {
    run("
        a1 stream lock   -> a1 granted
        b1 stream lock   -> b1 waiting
        c1 stream lock   -> c1 waiting
        b expire         -> b1 fails SessionExpired
        a release        -> a1 done, c1 granted
        c release        -> c1 done
    ");
}

#[test]
fn a_unary_grant_is_logged_before_its_caller_hears() {
    run("
        a1 unary lock    -> a1 granted
        b1 unary lock    -> b1 waiting
        a release        -> b1 submits adopt
        b1 apply         -> b1 granted
    ");
}

#[test]
fn a_caller_hears_of_its_timeout_only_once_the_hold_is_gone() {
    run("
        a1 stream lock   -> a1 granted
        b1 stream lock   -> b1 waiting
        c1 stream lock   -> c1 waiting
        b1 timeout       -> b1 submits withdraw
        a release        -> a1 done
        b1 apply         -> c1 granted, b1 fails NotAcquired
    ");
}

#[test]
fn a_timeout_after_the_grant_does_nothing() {
    run("
        a1 stream lock   -> a1 granted
        a1 timeout       ->
    ");
}

#[test]
fn a_try_does_not_wait() {
    run("
        a1 stream try    -> a1 granted
        b1 stream try    -> b1 submits withdraw
        b1 apply         -> b1 fails NotAcquired
        b2 stream try    -> b2 fails NotAcquired
    ");
}

#[test]
fn a_late_withdrawal_leaves_a_later_copys_grant_alone() {
    run("
        a1 stream lock   -> a1 granted
        b1 unary lock    -> b1 waiting
        c1 stream lock   -> c1 waiting
        b1 timeout       -> b1 submits withdraw
        b2 unary lock    -> b2 waiting
        a release        -> a1 done, b2 submits adopt
        b2 apply         -> b2 granted
        b1 apply         -> b1 submits adopt
        b1 apply         -> b1 granted
        b release        -> c1 granted
    ");
}

#[test]
fn an_earlier_copy_that_times_out_leaves_the_wait_to_the_later_one() {
    run("
        a1 stream lock   -> a1 granted
        b1 unary lock    -> b1 waiting
        b2 unary lock    -> b2 waiting
        b1 timeout       -> b1 fails Superseded, b1 submits abandon
        b1 apply         ->
        a release        -> a1 done, b2 submits adopt
        b2 apply         -> b2 granted
    ");
}

#[test]
fn a_copy_of_a_granted_request_never_withdraws_it() {
    run("
        a1 unary lock    -> a1 granted
        b1 stream lock   -> b1 waiting
        a2 refused lock  -> a2 fails Lost
        a release        -> b1 granted
    ");
}

#[test]
fn a_cancelled_unary_call_keeps_its_place_for_its_next_copy() {
    run("
        a1 stream lock   -> a1 granted
        b1 unary lock    -> b1 waiting
        c1 stream lock   -> c1 waiting
        b1 cancel        -> b1 submits abandon
        b1 apply         ->
        b2 unary lock    -> b2 waiting
        a release        -> a1 done, b2 submits adopt
        b2 apply         -> b2 granted
    ");
}

#[test]
fn a_cancelled_call_that_cannot_be_sent_again_is_withdrawn() {
    run("
        a1 stream lock   -> a1 granted
        b1 no-id lock    -> b1 waiting
        c1 stream lock   -> c1 waiting
        b1 cancel        -> b1 submits withdraw
        a release        -> a1 done
        b1 apply         -> c1 granted
    ");
}

#[test]
fn a_call_that_ends_while_it_adopts_cleans_up_under_its_new_attempt() {
    run("
        a1 stream lock   -> a1 granted
        b1 no-id lock    -> b1 waiting
        c1 stream lock   -> c1 waiting
        a release        -> a1 done, b1 submits adopt
        b1 cancel        -> b1 submits withdraw
        b1 apply         -> b1 submits withdraw
        b1 apply         ->
        b1 apply         -> c1 granted
    ");
}

#[test]
fn a_streams_hold_outlasts_the_stream_and_only_the_next_stream_hears_of_it() {
    run("
        a1 stream lock   -> a1 granted
        b1 stream lock   -> b1 waiting
        b1 cancel        ->
        a release        -> a1 done
        b resume         ->
        b2 stream lock   -> b2 granted
        b resume         -> b2 fails SessionMoved
    ");
}

#[test]
fn a_holder_is_asked_once_and_hears_of_its_loss() {
    run("
        a1 stream lock   -> a1 granted
        b1 stream lock   -> b1 waiting
        d ask            -> a1 asked
        d ask            ->
        d force          -> a1 fails Lost, b1 granted
    ");
}

#[test]
fn permits_are_taken_by_an_exchange_which_a_full_tree_refuses() {
    run("
        a1 stream permits -> a1 granted
        b1 stream permits -> b1 waiting
        c1 stream permits -> c1 waiting
        a release         -> a1 done, b1 submits exchange
        b1 apply          -> b1 granted
        tree full         ->
        b release         -> b1 done, c1 submits withdraw
        c1 apply          -> c1 fails Limit
    ");
}

#[test]
fn a_request_id_is_good_for_one_kind_of_request() {
    run("
        a1 stream lock    -> a1 granted
        a2 stream permits -> a2 fails BadArgument
    ");
}
