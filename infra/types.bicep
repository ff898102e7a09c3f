// What a file in environments/ may hold.

@export()
@sealed()
type Container = {
  name: string

  @description('Its connection in pipelines.yaml, in lower case with _ for other marks. By default, its name.')
  connection: string?

  @description('Whether the app may write here, as a lake sink must.')
  writable: bool?

  @description('How the app hears of a new file. By default, queue.')
  events: ('queue' | 'blobTrigger' | 'none')?
}

@export()
@sealed()
type Lake = {
  @description('An account in this subscription. Without it, one is created.')
  existing: ExistingLake?

  @minLength(1)
  containers: Container[]
}

@export()
@sealed()
type ExistingLake = {
  name: string
  resourceGroup: string

  @description('Its Event Grid system topic, if it has one: an account can have no second.')
  systemTopic: string?
}

@export()
@sealed()
type Sql = {
  database: string

  @description('The host name of an Azure SQL server that has the database. Without it, both are created.')
  existingServer: string?

  @description('The size of a new database.')
  sku: string?

  @description('The Entra group that administers a new server. By default, whoever deploys.')
  adminGroup: Group?

  @description('The roles of the app\'s user. By default, none in an existing database.')
  roles: string[]?
}

@export()
@sealed()
type Group = {
  name: string
  objectId: string
}

@export()
@sealed()
type KeyVault = {
  name: string
  resourceGroup: string

  @description('Each app setting, with the name of the secret that fills it.')
  secrets: { *: string }
}

@export()
@sealed()
type Options = {
  lake: Lake

  @description('Leave it out when a setting or a secret gives WAREHOUSE.')
  sql: Sql?

  keyVault: KeyVault?

  @description('More app settings. None may be a secret.')
  settings: { *: string }?

  @description('A subnet for the app\'s outbound traffic.')
  subnetId: string?

  instanceMemoryMB: (2048 | 4096)?
  alertEmails: string[]?

  @description('The object ids of those who run lakeload\'s commands against the app. By default, whoever deploys.')
  operators: string[]?

  @minValue(30)
  @maxValue(730)
  logRetentionDays: int?
}
