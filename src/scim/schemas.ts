/** The attributes that are kept (RFC 7643). Reading, patching, filtering and `/Schemas` all follow these tables. */
import { ENTERPRISE_USER } from '../realms/kinds/scim.js';

export interface Attribute {
  name: string;
  type: 'string' | 'boolean' | 'reference' | 'complex';
  multiValued?: true;
  required?: true;
  caseExact?: true;
  uniqueness?: 'server';
  mutability?: 'readOnly';
  returned?: 'request';
  referenceTypes?: string[];
  subAttributes?: Attribute[];
}

export interface Schema {
  id: string;
  name: string;
  attributes: Attribute[];
}

export interface ResourceType {
  name: string;
  endpoint: string;
  schema: Schema;
  extensions: Schema[];
  /** All that a resource may have. An extension is a complex attribute, whose name is its URN. */
  attributes: Attribute[];
}

const texts = (...names: string[]): Attribute[] => names.map((name) => ({ name, type: 'string' }));
const complex = (name: string, subAttributes: Attribute[]): Attribute => ({ name, type: 'complex', subAttributes });

function typedList(name: string, parts: string[]): Attribute {
  return { ...complex(name, [...texts(...parts, 'type'), { name: 'primary', type: 'boolean' }]), multiValued: true };
}

const REFERENCE: Attribute = { name: 'value', type: 'string', caseExact: true };

export const ACTIVE: Attribute = { name: 'active', type: 'boolean' };
/** A member's `$ref`. A reply has it only on request, since it would triple the size of a large group. */
export const MEMBER_LOCATION: Attribute = {
  name: '$ref',
  type: 'reference',
  referenceTypes: ['User'],
  caseExact: true,
  mutability: 'readOnly',
  returned: 'request',
};
export const MEMBERS: Attribute = { ...complex('members', [REFERENCE, MEMBER_LOCATION]), multiValued: true };

const COMMON: Attribute[] = [
  { name: 'id', type: 'string', caseExact: true, mutability: 'readOnly' },
  { name: 'externalId', type: 'string', caseExact: true },
  { ...complex('meta', texts('resourceType', 'created', 'lastModified', 'location')), mutability: 'readOnly' },
];

function resourceType(schema: Schema, extensions: Schema[] = []): ResourceType {
  const attributes = [
    ...COMMON,
    ...schema.attributes,
    ...extensions.map(({ id, attributes }) => complex(id, attributes)),
  ];
  return { name: schema.name, endpoint: `/${schema.name}s`, schema, extensions, attributes };
}

export const USER: ResourceType = resourceType(
  {
    id: 'urn:ietf:params:scim:schemas:core:2.0:User',
    name: 'User',
    attributes: [
      { name: 'userName', type: 'string', required: true, uniqueness: 'server' },
      complex(
        'name',
        texts('formatted', 'familyName', 'givenName', 'middleName', 'honorificPrefix', 'honorificSuffix'),
      ),
      ...texts('displayName', 'nickName', 'profileUrl', 'title', 'userType', 'preferredLanguage', 'locale', 'timezone'),
      ACTIVE,
      typedList('emails', ['value', 'display']),
      typedList('phoneNumbers', ['value', 'display']),
      typedList('addresses', ['formatted', 'streetAddress', 'locality', 'region', 'postalCode', 'country']),
    ],
  },
  [
    {
      id: ENTERPRISE_USER,
      name: 'EnterpriseUser',
      attributes: [
        ...texts('employeeNumber', 'costCenter', 'organization', 'division', 'department'),
        complex('manager', [REFERENCE, ...texts('displayName')]),
      ],
    },
  ],
);

export const GROUP: ResourceType = resourceType({
  id: 'urn:ietf:params:scim:schemas:core:2.0:Group',
  name: 'Group',
  attributes: [{ name: 'displayName', type: 'string', required: true, uniqueness: 'server' }, MEMBERS],
});

/** Names have no letter case (RFC 7643, section 2.1). */
export function attributeNamed(attributes: Attribute[] | undefined, name: string): Attribute | undefined {
  const wanted = name.toLowerCase();
  return attributes?.find((attribute) => attribute.name.toLowerCase() === wanted);
}

/** The attributes along a dotted path, unless one of them is not kept. */
export function chainIn(attributes: Attribute[] | undefined, path: string): Attribute[] | undefined {
  const chain: Attribute[] = [];
  for (const name of path.split('.')) {
    const attribute = attributeNamed(chain.length === 0 ? attributes : chain.at(-1)?.subAttributes, name);
    if (!attribute) return undefined;
    chain.push(attribute);
  }
  return chain;
}

/** As `chainIn`, for a path that may start with a schema's URN. Entra leaves that out before `manager`. */
export function chainOf(type: ResourceType, path: string): Attribute[] | undefined {
  const within = ({ id }: Schema): string =>
    path.toLowerCase().startsWith(`${id.toLowerCase()}:`) ? path.slice(id.length + 1) : path;
  const core = chainIn(type.attributes, within(type.schema));
  if (core) return core;
  for (const schema of type.extensions) {
    const extension = attributeNamed(type.attributes, schema.id) as Attribute;
    const rest = path.toLowerCase() === schema.id.toLowerCase() ? [] : chainIn(schema.attributes, within(schema));
    if (rest) return [extension, ...rest];
  }
  return undefined;
}
