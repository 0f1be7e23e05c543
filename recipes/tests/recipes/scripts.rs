//! Each line is a command of session a, b, c or d, and all that then changes. Tokens count from 1.

use std::collections::BTreeMap;

use latchd_core::{Error, TakenItems};
use latchd_recipes::claim::{self, ClaimOptions, GrantedClaim};
use latchd_recipes::lock::Lock;
use latchd_recipes::read_write::{Access, ReadWriteLock};
use latchd_recipes::semaphore::Semaphore;
use latchd_recipes::{Verdict, lock_admin};

use crate::world::{World, claim, path};

#[test]
fn a_waiter_that_expires_grants_nothing() {
    run("
        a lock       -> a granted token=1
        b lock       -> b waiting on a
        c lock       -> c waiting on b
        b expire     -> b gone, c waiting on a
        d release 1  -> error: the session has no such hold
        a fence 1    ->
        a release 1  -> a gone, c granted token=2
        a fence 1    -> error: fenced
    ");
}

#[test]
fn an_owner_re_enters_and_holds_until_its_last_release() {
    run("
        a lock       -> a granted token=1
        b lock       -> b waiting on a
        a lock       -> a granted token=1
        a release 1  -> a gone
        a release 3  -> b granted token=2, a gone
    ");
}

#[test]
fn a_downgrade_keeps_a_waiting_writer_out() {
    run("
        a write      -> a granted token=1
        b write      -> b waiting on a
        c read       -> c waiting on b
        a read       -> a granted token=1
        a release 1  -> a gone
        a fence 1    -> error: fenced
        a write      -> error: this owner reads /l
        a release 4  -> b granted token=2, a gone
        b release 2  -> b gone, c granted token=3
    ");
}

#[test]
fn kinds_of_lock_do_not_mix() {
    run("
        a lock       -> a granted token=1
        b read       -> error: /l is in use as a plain lock
        b permits 1  -> error: /l is in use as a plain lock
        a release 1  -> a gone
        a read       -> a granted token=2
        b lock       -> error: /l is in use as a read-write lock
        b permits 1  -> error: /l is in use as a read-write lock
        a release 2  -> a gone
        a permits 2  -> a granted token=3
        b lock       -> error: /l is in use as a semaphore
        b write      -> error: /l is in use as a semaphore
        a release 3  -> a gone
        b lock       -> b granted token=4
    ");
}

#[test]
fn permits_come_all_at_once_and_a_small_request_does_not_pass_a_large_one() {
    run("
        a permits 2  -> a granted token=1
        b permits 3  -> b waiting for room
        c permits 1  -> c waiting on b
        a release 1  -> a gone, b granted token=2, c waiting for room
        b expire     -> b gone, c granted token=3
    ");
}

#[test]
fn a_delay_follows_a_holders_expiry_and_nothing_else() {
    run("
        a delayed    -> a granted token=1
        b delayed    -> b waiting on a
        c delayed    -> c waiting on b
        d lock       -> d waiting on c
        c expire     -> c gone, d waiting on b
        a release 1  -> a gone, b granted token=2
        b expire     -> b gone
        d fence 2    -> error: fenced
        d pass 1000  ->
        d pass 1     -> d granted token=3
    ");
}

#[test]
fn a_forced_release_takes_only_from_the_holders() {
    run("
        a read       -> a granted token=1
        b read       -> b granted token=2
        c write      -> c waiting on b
        d force      -> a gone, b gone, c granted token=3
    ");
}

#[derive(Default)]
struct Story {
    /// Each request that was taken, with the last that was said of it.
    told: BTreeMap<u64, (char, String)>,
    tokens: Vec<latchd_core::Zxid>,
}

fn run(script: &str) {
    let (mut world, mut story) = (World::new(0), Story::default());
    for (command, expected) in script.lines().filter_map(|line| line.split_once("->")) {
        let said = match obey(&mut world, &mut story, command) {
            Ok(()) => story.news(&world),
            Err(error) => format!("error: {error}"),
        };
        let expected = expected.trim();
        assert!(
            said == expected || (expected.starts_with("error") && said.starts_with(expected)),
            "{command}-> {said}"
        );
    }
}

fn obey(world: &mut World<GrantedClaim>, story: &mut Story, command: &str) -> Result<(), Error> {
    let words: Vec<_> = command.split_whitespace().collect();
    let who = words[0].chars().next().unwrap();
    let (session, number) =
        (who as usize - 'a' as usize, words.get(2).map_or(0, |number| number.parse().unwrap()));
    // The owner's first digit in a claim's name is the session's letter.
    let (path, claim) = (path("/l"), claim((0xa + session as u128) << 124));
    let id = match words[1] {
        "lock" => world.request(session, Lock { path, claim }, |granted| granted),
        "delayed" => world.request(
            session,
            Lock { path, claim: ClaimOptions { delay_ms: 1000, ..claim } },
            |granted| granted,
        ),
        "read" => {
            world.request(session, ReadWriteLock { path, access: Access::Read, claim }, |granted| granted)
        }
        "write" => {
            world.request(session, ReadWriteLock { path, access: Access::Write, claim }, |granted| granted)
        }
        "permits" => {
            world.request(session, Semaphore::new(path, 3, number as u32, claim)?, |granted| granted)
        }
        "release" => {
            return world.release(session, *story.told.keys().nth(number - 1).unwrap(), TakenItems::Return);
        }
        "fence" => {
            return world.write(session, [claim::fence(path, story.tokens[number - 1])].into()).map(drop);
        }
        "force" => return world.write(session, lock_admin::force_release(world.view(), &path)?.1).map(drop),
        "expire" => {
            world.expire(session);
            return Ok(());
        }
        "pass" => {
            world.pass(number as i64);
            return Ok(());
        }
        other => panic!("no command {other}"),
    }?;
    story.told.insert(id, (who, String::new()));
    Ok(())
}

impl Story {
    fn news(&mut self, world: &World<GrantedClaim>) -> String {
        let mut news = Vec::new();
        for (id, (who, told)) in &mut self.told {
            let now = match world.live.get(id).and_then(|request| request.verdict.as_ref()) {
                None => "gone".to_owned(),
                Some(Verdict::WaitFor(node)) => format!("waiting on {}", &node.name()[3..4]),
                Some(Verdict::Granted(granted)) => {
                    self.tokens.extend((!self.tokens.contains(&granted.token)).then_some(granted.token));
                    format!(
                        "granted token={}",
                        self.tokens.iter().filter(|token| **token <= granted.token).count()
                    )
                }
                Some(_) => "waiting for room".to_owned(),
            };
            if std::mem::replace(told, now) != *told {
                news.push(format!("{who} {told}"));
            }
        }
        news.join(", ")
    }
}
