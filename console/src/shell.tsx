/** The navigation, and the page that the address names. */
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Me } from './api/types.js';
import iconUrl from './icon.svg';
import { signOut, useRights } from './session/session.js';
import { type Place, REALM_PLACES, SITE_PLACES } from './sitemap.js';
import { closeAllDialogs, closeDialog, DialogHost } from './ui/dialog.js';
import { Icon } from './ui/icon.js';
import { Page } from './ui/parts.js';
import { Link, match, usePath } from './ui/router.js';
import { Empty } from './ui/states.js';
import { ToastHost } from './ui/toast.js';

function roleOf({ operator, readsAll, adminOf }: Me): string {
  if (operator) return 'Operator';
  if (adminOf.length === 0) return 'Read-only';
  const admin = `Admin of ${adminOf.length === 1 ? adminOf[0] : `${adminOf.length} realms`}`;
  return readsAll ? `${admin}; reads all` : admin;
}

function Menu({ places, realm = '', here }: { places: Place[]; realm?: string; here: Place | undefined }): JSX.Element {
  return (
    <ul>
      {places.map(
        ({ pattern, menu }) =>
          menu && (
            <li key={pattern}>
              <Link
                to={pattern.replace(':realm', encodeURIComponent(realm)) || '/'}
                isCurrent={pattern === here?.pattern.replace('/:id', '')}
              >
                <Icon name={menu.icon} />
                {menu.title}
              </Link>
            </li>
          ),
      )}
    </ul>
  );
}

function focusSearch(event: KeyboardEvent): void {
  if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
  const search = document.querySelector<HTMLElement>('main input[type=search]');
  if (search) event.preventDefault();
  search?.focus();
}

function NotFound(): JSX.Element {
  return (
    <Page title="Not found">
      <div class="card">
        <Empty icon="errors" title="There is no such page">
          The address may be mistyped, or the page may need a role that you do not have.
        </Empty>
      </div>
    </Page>
  );
}

export function Shell(): JSX.Element {
  const { me } = useRights();
  const path = usePath();
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  // The realm's menu stays while its operator looks at the overview.
  const lastRealm = useRef(me.adminOf[0]);

  const sitePlaces = SITE_PLACES.filter(({ spansRealms }) => me.readsAll || !spansRealms);
  const here = [...sitePlaces, ...REALM_PLACES].find(({ pattern }) => match(pattern, path));
  const { realm = '', id = '' } = (here && match(here.pattern, path)) ?? {};
  const maySee = realm === '' || me.readsAll || me.adminOf.includes(realm);
  if (realm && maySee) lastRealm.current = realm;
  const Content = here && maySee ? here.page : NotFound;

  // Together with the new page. A moment later, it would take the focus from a field that is being typed in.
  useLayoutEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    setMenuOpen(false);
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [path]);

  useEffect(() => {
    const stopped = new AbortController();
    addEventListener('keydown', focusSearch, stopped);
    addEventListener('popstate', closeDialog, stopped);
    return () => {
      stopped.abort();
      closeAllDialogs();
    };
  }, []);

  return (
    <div class="shell">
      <header class={isMenuOpen ? 'open' : undefined}>
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <div class="brand">
          <img src={iconUrl} alt="" width="28" height="28" />
          Ballast
          <button type="button" aria-expanded={isMenuOpen} onClick={() => setMenuOpen(!isMenuOpen)}>
            <Icon name="menu" />
            Menu
          </button>
        </div>
        <nav aria-label="Console">
          <Menu places={sitePlaces} here={here} />
          {lastRealm.current && (
            <>
              <p class="realm-name">
                <span>Realm</span> {lastRealm.current}
              </p>
              <Menu places={REALM_PLACES} realm={lastRealm.current} here={here} />
            </>
          )}
        </nav>
        <div class="account">
          <p>
            <strong>{me.name ?? 'Admin token'}</strong>
            <small>{roleOf(me)}</small>
          </p>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Content key={path} realm={realm} id={id} />
        <ToastHost />
      </main>
      <DialogHost />
    </div>
  );
}
